"""Every public table keeps to its declaration. A table that is added later is tested here with no further edit."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import generator
from benchmarks import wards
from benchmarks.early_warning import ward_study, write_wards
from generator.conclusions.catalogue import AUDITS
from generator.core import columns as kinds
from generator.core.columns import Check
from generator.disclosure import edition, suppressor_of
from tests.cohorts import study
from tests.everything import every_setting, patients_for_everything

PUBLIC = [table for audit in AUDITS for table in audit.tables if table.declaration.public]
# These name a group and a site of six people each, and a ward of as many.
UNNAMEABLE = ("Zanzibari", "Annexe", "Quokka")


def with_tiny_cells():
    """One group has sixty people, of whom three had the outcome, and one has thirty."""
    table = patients_for_everything(3000)
    table.loc[:5, "race"], table.loc[10:69, "race"], table.loc[70:99, "race"] = "Zanzibari", "Few", "Fewer"
    table.loc[10:69, "event"] = (np.arange(60) < 3).astype(float)
    table.loc[100:105, "hospital"], table.loc[110:115, "ward"] = "Annexe", "Quokka"
    table.loc[120:123, "score"], table.loc[130:134, "event"] = np.nan, np.nan
    return table


def everything(folder):
    settings = every_setting(folder, {"sensitivity": "confidential"})
    settings["models"]["leaky"] = {"outcome": "event", "scores": "true_risk", "flag": {"threshold": 0.9999}}
    return generator.audit(settings, data=with_tiny_cells(), jobs=1)


def points(folder):
    model = {"scores": "points", "scale": "rank", "direction": "lower", "tiers": [12, 18]}
    table = with_tiny_cells().eval("points = 23 - true_risk * 17 // 1")
    return generator.audit(study(model, data={"sensitivity": "confidential"}), data=table, jobs=1)


def followed_up(folder):
    table = with_tiny_cells().assign(years=np.random.default_rng(0).exponential(8, 3000))
    outcomes = {"event": {"follow_up": {"column": "years", "horizon": 5}}}
    settings = study(data={"sensitivity": "confidential", "site": "hospital"}, outcomes=outcomes)
    return generator.audit(settings, data=table, jobs=1)


def care(folder):
    table = with_tiny_cells()
    table["called"] = (table.score > table.score.quantile(0.7)) & (np.arange(len(table)) % 2 == 0)
    return generator.audit(study(data={"sensitivity": "confidential", "treated": "called"}), data=table, jobs=1)


def timeline(folder):
    stays = write_wards(folder, 3000)
    stays.loc[:5, "language"], stays.loc[10:69, "language"] = "Zanzibari", "Few"
    return generator.audit(ward_study(folder, sensitivity="confidential"), data=stays, jobs=1)


def sparse_charts(folder):
    settings = wards.write(folder, 50)
    stays, chart = wards.simulate(1500, 0, "short-staffed")
    stays.loc[1494:, "ward"] = "Quokka"
    stays.to_parquet(folder / "all_stays.parquet")
    chart.to_parquet(folder / "all_readings.parquet")
    settings["data"]["sensitivity"] = "confidential"
    settings["vitals"] |= {"stays": "all_stays.parquet", "readings": "all_readings.parquet"}
    settings["site"] |= {"pages": ["charting"]}
    return generator.audit(settings | {"trust": {"uncertainty": "percentile"}}, jobs=1)


def likely_drivers(folder):
    pytest.importorskip("torch")
    model = {"train": "network", "features": ["lab", "hardship"], "driver": {"column": "cause", "by": "race"}}
    settings = study(model | {"params": {"epochs": 2}}, data={"sensitivity": "confidential"})
    return generator.audit(settings, data=with_tiny_cells(), jobs=1)


@pytest.fixture(scope="module")
def contexts(tmp_path_factory):
    """Yields each study in turn, and prepares none until it is needed."""
    prepared = cache(lambda make: make(tmp_path_factory.mktemp(make.__name__)).tables)
    return lambda: map(prepared, (everything, points, followed_up, care, timeline, sparse_charts, likely_drivers))


def holds(draft, condition):
    """Works out the conditions on head-counts without the engine."""
    match condition.check:
        case Check.ALL:
            return np.all([np.ones(len(draft.exact), bool), *(holds(draft, part) for part in condition.terms)], axis=0)
        case Check.ANY:
            return np.any([holds(draft, part) for part in condition.terms], axis=0)
        case Check.ENOUGH:
            return np.all([draft.values(name).to_numpy(float) > 12 for name in condition.terms], axis=0)
    return draft.where(condition)


@pytest.mark.parametrize("table", PUBLIC, ids=lambda table: table.declaration.name)
def test_a_public_table_keeps_to_its_declaration(contexts, table):
    suppressors = (context.once(suppressor_of) for context in contexts() if table in context)
    suppressor = next((own for own in suppressors if len(own.public(table))), None)
    assert suppressor, "No study here gives this table any public row. Add what it needs to one of them."
    public, declared = suppressor.public(table), table.declaration.columns
    assert set(public) <= {name for name, own in declared.items() if not isinstance(own.kind, kinds.NotPublished)}
    assert not [name for name in UNNAMEABLE if name in public.to_csv()]

    # The draft holds the head-counts behind the rows that are left.
    draft = suppressor.draft(table)
    suppressor.exceptions.get(table, lambda draft: None)(draft)
    pd.testing.assert_frame_equal(draft.finished(), public)
    listed = holds(draft, table.declaration.listed)
    assert listed.sum() == len(public)
    for name in public:
        kind = declared[name].kind
        if isinstance(kind, kinds.Count):
            counts = public[name].dropna()
            assert (counts % 5 == 0).all(), name
            assert not (kind.whole and counts.between(1, 12).any()), name
        if hasattr(kind, "when"):
            chosen = kinds.holds(kind.chosen) if getattr(kind, "chosen", None) else kind.when
            fails = public[~holds(draft, kind.when | chosen)[listed]]
            stand_in = getattr(kind, "hidden", np.nan)
            for column in (name, *declared[name].limits):
                assert (fails[column].isna() if pd.isna(stand_in) else fails[column] == stand_in).all(), column


def test_the_edition_holds_those_tables_and_no_other_and_the_planted_cells_are_hidden(contexts):
    context = next(contexts())
    public = edition(context, "public").tables
    assert set(public) == {table.declaration.name for table in PUBLIC if context.wants(table)}
    assert {"Zanzibari", "Annexe"} <= set(context["answers"].group)
    few = public["groups"].query("group == 'Few' and model == 'm'").iloc[0]
    assert few.n == 60
    assert public["confusion"].query("group == 'Few'").true_positives.isna().tolist() == [True] * 3


def test_specificity_and_the_number_needed_to_evaluate_tell_no_more_than_the_rates_behind_them(contexts):
    """A second rounding of the same count would narrow it down."""
    metrics = edition(next(contexts()), "public").tables["metrics"].set_index(["metric", "model", "attribute", "group"])
    alarms, specificity, ppv, needed = (
        metrics.loc[name, ["estimate", "low", "high"]].to_numpy()
        for name in ("false_positive_rate", "specificity", "ppv", "number_needed_to_evaluate")
    )
    assert 10 < np.isnan(alarms[:, 0]).sum() < len(alarms) - 10
    np.testing.assert_allclose(specificity, 1 - alarms[:, [0, 2, 1]], rtol=0, atol=1.01e-4)
    np.testing.assert_allclose(needed, 1 / ppv[:, [0, 2, 1]], rtol=0.005, atol=0.01)


def test_an_estimate_that_has_no_interval_is_rounded_to_a_neighbouring_step(contexts):
    """Rounded as an upper limit is, a net benefit would be too high, at times by more than a step."""
    context = next(contexts())
    public = edition(context, "public").tables["decision_curves"].query("threshold <= 0.5")
    both = public.merge(context["decision_curves"], on=["model", "baseline", "threshold"])
    errors = (both.net_benefit_x - both.net_benefit_y) * both.n_x / 5
    assert len(errors) > 10
    assert errors.abs().max() < 1.2
    assert errors.min() < 0 < errors.max()
