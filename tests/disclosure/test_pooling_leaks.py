"""Neither what an edition publishes for pooling, nor the pooled tables, narrow a hospital's hidden count."""

import shutil

import numpy as np
import pandas as pd
import pytest

import generator
from generator.core.conclusions import SHIFT_INFLUENCE
from generator.core.metrics import METRICS
from generator.stats.bands import Z90
from generator.stats.intervals import Z95
from tests.cohorts import patients, study
from tests.disclosure.solving import Reader

THRESHOLD = 0.35
RARE_CASES = {"North": 3, "South": 9, "West": 40}
TABLES = ("answers", "metrics", "confusion", "thresholds", "groups")


def hospital(name, seed, cases):
    """The group `Rare` has 120 people, which is enough for an answer, and `Zanzibari` has six.

    South has only one other minority, so that its majority's shift, which has fine steps, tells most about the rest.
    """
    table = patients(3000 if name == "South" else 1300, seed)
    if name == "South":
        table["race"] = np.where(table.index < 250, "Black", "White")
    table.loc[:119, "race"], table.loc[120:125, "race"] = "Rare", "Zanzibari"
    table.loc[:119, "event"] = (np.arange(120) < cases) * 1.0
    return table.assign(flagged=(table.score >= THRESHOLD) * 1)


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    folder, hospitals = tmp_path_factory.mktemp("system"), {}
    for seed, (name, cases) in enumerate(RARE_CASES.items()):
        model = {"scores": "score", "flag": {"threshold": THRESHOLD}}
        settings = study(model, data={"sensitivity": "confidential"}, organisation=name)
        report = generator.audit(settings, data=(table := hospital(name, seed, cases)), jobs=1)
        report.write(folder / name)
        shutil.rmtree(folder / f"{name}-restricted")
        public = {own: pd.read_csv(folder / name / f"data/{own}.csv") for own in TABLES}
        hospitals[name] = table, report.tables, public
    return hospitals, generator.combine([folder / name for name in hospitals], folder / "register")


def learn_statistic(reader, truth, exact, public, value, quantile, influence):
    """The reader is even told how far one more case would move each statistic, and from what."""
    both = exact.merge(public.dropna(subset=value), on=["attribute", "group"], suffixes=("", "_public"))
    for row in both[both.attribute.isin(["all", "race", "sex"])].itertuples():
        inside = truth if row.attribute == "all" else truth[truth[row.attribute] == row.group]
        cases, per_case = inside.event.sum(), ((row.high - row.low) / (2 * quantile)) ** 2
        step = influence * 5 / (min(cases, len(inside) - cases) - 4)
        # An estimate goes to a neighbouring step, and a limit up to a step and a half outwards.
        for name, below, above in ((value, 1, 1), ("low", 0, 1.5), ("high", 1.5, 0)):
            moved = getattr(row, f"{name}_public") - getattr(row, name)
            fewest, most = (cases + (moved + steps * step * 1.01) / per_case for steps in (-below, above))
            chosen = reader.cell(row) & (reader.atoms.event == 1)
            reader.constraints.append((chosen.to_numpy(float), min(fewest, cases), max(most, cases)))
    return len(both)


@pytest.mark.parametrize("name", ["North", "South"])
def test_a_solver_that_also_reads_the_shifts_and_intercepts_cannot_narrow_a_hidden_count(system, name):
    truth, exact, public = system[0][name]
    reader = Reader(public, truth.race.unique(), truth.sex.unique(), len(truth), THRESHOLD)
    for row in public["groups"].query("attribute in ['all', 'race', 'sex'] and group != 'Not shown'").itertuples():
        reader.learn(reader.cell(row), row.people)
    intercepts = (side["metrics"].query("metric == 'calibration_intercept'") for side in (exact, public))
    influence = METRICS["calibration_intercept"].influence
    assert learn_statistic(reader, truth, *intercepts, "estimate", Z95, influence) >= 5
    assert learn_statistic(reader, truth, exact["answers"], public["answers"], "shift", Z90, SHIFT_INFLUENCE) >= 5
    cells = [
        f"race == '{race}' and event == 1{also}" for race in ("Rare", "Zanzibari") for also in ("", " and flagged == 0")
    ]
    widths = reader.widths(truth, cells)
    assert len(widths) > 1
    assert min(widths) >= 3


def test_subtracting_the_other_hospitals_from_a_pooled_count_leaves_nothing(system):
    metrics = pd.read_csv(system[1].folder / "data/metrics.csv")
    own, pooled = metrics.query("organisation != 'pooled'"), metrics.query("organisation == 'pooled'")
    assert own.query("group == 'Rare' and metric == 'auroc'").set_index("organisation").events.isna().to_dict() == {
        name: cases < 13 for name, cases in RARE_CASES.items()
    }
    assert "Rare" in set(pooled.group)
    for row in pooled.itertuples():
        counted = own[(own.attribute == row.attribute) & (own.group == row.group) & (own.metric == row.metric)]
        counted = counted[~counted.organisation.isin(str(row.missing).split("; "))]
        assert counted.estimate.notna().all()
        np.testing.assert_equal([row.n, row.events], counted[["n", "events"]].sum(skipna=False).to_numpy())


def test_a_register_holds_no_figure_or_name_that_the_editions_hide(system):
    hospitals, register = system
    answers = pd.read_csv(register.folder / "data/answers.csv")
    for name, (_, _, public) in hospitals.items():
        own = answers[answers.organisation == name].reset_index(drop=True)
        pd.testing.assert_frame_equal(
            own[["group", "shift", "n", "observed"]], public["answers"][["group", "shift", "n", "observed"]]
        )
    assert (answers.n.dropna() % 5 == 0).all()
    assert answers.n.min() >= 15
    assert not [path for path in register.folder.rglob("*.*") if b"Zanzibari" in path.read_bytes()]
