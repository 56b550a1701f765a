"""The public tables of scores over time give away no small count, and no patient's alerts, hours or score."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from tests.disclosure.solving import Solver, public_tables

RACES, SEXES, LEVELS, LEADS = ["White", "Black"], ["Female", "Male"], [1, 2, 3], [2, 6, 10]
START, THRESHOLD = pd.Timestamp("2025-01-01 09:30"), 2
TABLES = ("confusion", "alerts", "alert_choices", "horizons", "late_warnings")


def stays(size=700):
    """Each stay is scored `level` at its start and an hour later. A case's event comes `hours` after the start."""
    random = np.random.default_rng(0)
    event = random.random(size) < 0.4
    return pd.DataFrame(
        {
            "id": [f"p{number}" for number in range(size)],
            "race": random.choice(RACES, size, p=[0.75, 0.25]),
            "sex": random.choice(SEXES, size),
            "case": event,
            "level": np.where(event, *(random.choice(LEVELS, size, p=p) for p in ([0.3, 0.1, 0.6], [0.7, 0.25, 0.05]))),
            "hours": np.where(event, random.choice(LEADS, size, p=[0.1, 0.1, 0.8]), LEADS[-1]),
            "scores": 2,
        }
    )


def published(folder, table, *names):
    scores = table.loc[table.index.repeat(table.scores)]
    times = START + pd.to_timedelta(scores.groupby(level=0).cumcount(), "h")
    scores[["id", "level"]].assign(time=times).to_parquet(folder / "scores.parquet", index=False)
    table = table.assign(start=START, end=START + pd.to_timedelta(table.hours, "h"))
    table[table.case].assign(event="Sepsis", time=table.end)[["id", "event", "time"]].to_parquet(
        folder / "events.parquet", index=False
    )
    files = {name: {"path": folder / f"{name}.parquet"} for name in ("scores", "events")}
    return public_tables(
        table[["id", "race", "sex", "start", "end"]],
        *names,
        model={"scores": "level", "scale": "rank", "flag": {"threshold": THRESHOLD}},
        timeline=files | {"start": "start", "end": "end", "snooze_hours": 0},
        outcomes={"event": {"event": "Sepsis"}},
        site={"pages": ["alerts"]},
    )


def learn_chance(solver, among, values, others, chance, size):
    """Learns the chance that an atom `among` these has a higher value than one of `others`, whom it knows exactly."""
    if pd.notna(chance):
        wins = np.array([np.mean(np.sign(value - others) + 1) / 2 for value in values])
        step = 0.5 * 5 / (size - 4) + 0.0005
        solver.constraints.append((among.to_numpy(float) * (wins - chance - step), -np.inf, 0))
        solver.constraints.append((among.to_numpy(float) * (wins - chance + step), 0, np.inf))


def members(table, row):
    return table[row.attribute] == row.group if row.attribute != "all" else table.id.notna()


def test_a_solver_cannot_narrow_a_small_cell_to_fewer_than_four_values(tmp_path):
    table = stays()
    public = published(tmp_path, table, *TABLES)
    solver = Solver(len(table), race=RACES, sex=SEXES, case=[False, True], level=LEVELS, hours=LEADS)
    atoms = solver.atoms
    for row in public["confusion"].itertuples():
        solver.learn(solver.cell(row) & atoms.case & (atoms.level < THRESHOLD), row.false_negatives)
        solver.learn(solver.cell(row) & ~atoms.case & (atoms.level >= THRESHOLD), row.false_positives)
        solver.learn(solver.cell(row) & ~atoms.case & (atoms.level < THRESHOLD), row.true_negatives)
    figures = pd.concat([public["alerts"].assign(snooze_hours=0), public["alert_choices"]])
    for row in figures.fillna({"threshold": THRESHOLD}).dropna(subset="estimate").itertuples():
        cell, alerted = solver.cell(row), atoms.level >= row.threshold
        solver.learn(cell, row.n)
        # With a snooze, each of these stays has one alert at most.
        if row.metric == "encounters_alerted" or (row.metric == "alerts" and row.snooze_hours and row.estimate % 10):
            solver.learn(cell & alerted, row.estimate)
        elif row.metric == "cases_caught":
            solver.learn(cell & alerted & atoms.case, row.estimate)
    for row in public["horizons"].query("controls == 'whole_stay'").itertuples():
        cases, controls = solver.cell(row) & atoms.case & (atoms.hours > row.hours), members(table, row) & ~table.case
        solver.learn(cases, row.cases)
        learn_chance(solver, cases, atoms.level, table.level[controls], row.auroc, row.cases)
    caught = table.case & (table.level >= THRESHOLD)
    assert public["late_warnings"].later.notna().all()
    for row in public["late_warnings"].itertuples():
        own, among = members(table, row), solver.cell(row) & atoms.case & (atoms.level >= THRESHOLD)
        learn_chance(solver, among, -atoms.hours, -table.hours[caught & ~own], row.later, (caught & own).sum())
    parts = [f"level == {level}" for level in LEVELS] + [f"hours == {hours}" for hours in LEADS]
    groups = ["race == 'Black'", "race == 'Black' and sex == 'Male'"]
    widths = solver.widths(table, map(" and ".join, product(groups, ["case", "not case"], parts)))
    assert len(widths) >= 6
    assert min(widths) >= 3
    assert {"caught", "fewest_people", "rounding", "high_rounding"}.isdisjoint(
        name for own in public.values() for name in own
    )


@pytest.mark.parametrize("level", [3, 1])
def test_no_figure_tells_the_alerts_or_the_length_of_one_long_stay(tmp_path, level):
    """Other groups' intervals borrow from the whole cohort's spread, and days can be worked out from the load."""
    table = stays()
    table.loc[0, ["race", "sex", "case", "level", "hours", "scores"]] = "Asian", "Male", False, level, 9000, 9000
    found = published(tmp_path, table, "alerts")["alerts"].set_index(["metric", "group"])
    load, alerts = found.loc["alerts_per_100_days"], found.loc["alerts"]
    assert load.loc[["all", "Male"], ["estimate", "low", "high"]].isna().all(axis=None)
    if level >= THRESHOLD:
        assert pd.concat([load, alerts, found.loc["alerts_per_case_caught"]]).high.isna().all()
    else:
        assert alerts.estimate.notna().all()
    assert found.estimate["cases_caught"].notna().all()


def test_no_limit_of_a_median_gives_one_patients_hours_and_no_threshold_their_score(tmp_path):
    table = stays()
    caught = table.query("case and level >= @THRESHOLD and race == 'Black'").index
    late = caught[: int(0.45 * len(caught))]
    table.loc[late, "hours"] = 311 + 2 * np.arange(len(late))
    table.loc[caught[:8], "level"] = 47
    public = published(tmp_path, table, "alerts", "alert_choices")
    lead = public["alerts"].query("metric == 'median_lead_hours' and group == 'Black'").iloc[0]
    assert lead.estimate == 10
    assert lead.high > 311
    assert lead.high % 50 == 0
    assert public["alert_choices"].threshold.max() == LEVELS[-1]


def test_a_median_and_its_limits_are_rounded_by_steps_that_span_five_people(tmp_path):
    table = stays()
    caught = table.query("case and level >= @THRESHOLD and race == 'Black'").index
    half = (len(caught) - 1) // 2
    # One patient was warned 137 hours ahead, and nobody else within 60 hours of that.
    table.loc[caught, "hours"] = np.r_[np.full(half, 71), 137, np.full(len(caught) - half - 1, 203)]
    table.loc[caught[2 * half + 1 :], "level"] = 1
    lead = published(tmp_path, table, "alerts")["alerts"].query("metric == 'median_lead_hours'").set_index("group")
    assert lead.estimate["Black"] in (100, 200)
    assert lead.low["Black"] <= 71 < 203 <= lead.high["Black"]
    assert lead.estimate["White"] == 10
