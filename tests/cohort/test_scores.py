"""A column of scores gives the same audit however it was stored or rounded, or is refused."""

import numpy as np
import pytest
from scipy.special import expit

import generator
from generator.cohort.assembly import assemble_cohort
from generator.study.loading import load_study
from tests.cohorts import patients, study


def overall(table, model, **sections):
    metrics = generator.audit(study({"scores": "score", **model}, **sections), data=table, jobs=1).tables["metrics"]
    return metrics[metrics["attribute"] == "all"].set_index("metric")["estimate"]


@pytest.mark.parametrize(("level", "spread"), [(-4.7, 1), (-5.3, 1.5), (-7.2, 2), (4.7, 1)])
def test_true_risks_rounded_to_two_decimals_keep_a_slope_of_one(level, spread):
    table, random = patients(40_000), np.random.default_rng(1)
    risks = expit(random.normal(level, spread, len(table)))
    table = table.assign(score=risks, event=random.random(len(table)) < risks)
    rounded = table.assign(score=risks.round(2))
    assert rounded["score"].isin([0, 1]).mean() > 0.25
    exact, found = (overall(own, {})["calibration_slope"] for own in (table, rounded))
    assert found == pytest.approx(exact, abs=0.06)
    assert found == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize(("level", "spread"), [(-6, 1), (-5.6, 0.5), (-6.6, 1.5), (-4.7, 1)])
@pytest.mark.parametrize("times", [1, 2])
def test_rounding_a_rare_outcomes_risks_changes_no_count_of_cases_expected(level, spread, times):
    table, random = patients(10_000), np.random.default_rng(1)
    risks = expit(random.normal(level, spread, len(table)))
    table = table.assign(score=risks.round(2), event=random.random(len(table)) < times * risks)
    found = overall(table, {})
    assert found["mean_risk"] == pytest.approx(risks.mean(), rel=0.04)
    assert found["observed_to_expected"] == pytest.approx(table["event"].sum() / risks.sum(), rel=0.04)


def test_rounded_risks_that_are_too_extreme_are_still_found_so():
    table, random = patients(40_000), np.random.default_rng(1)
    log_odds = random.normal(0, 1, len(table))
    table = table.assign(
        score=expit(2 * log_odds - 5.5).round(2), event=random.random(len(table)) < expit(log_odds - 4.7)
    )
    assert overall(table, {})["calibration_slope"] == pytest.approx(0.5, abs=0.08)


def predictions(table, model, **sections):
    return generator.audit(study({"scores": "score", **model}, **sections), data=table, jobs=1).tables["predictions"]


TABLE = patients(2000)
ROUNDED = TABLE.assign(score=TABLE["score"].round(2))
SINGLE = ROUNDED["score"].astype("float32")


@pytest.mark.parametrize(
    "stored",
    [SINGLE, SINGLE.astype(float), SINGLE.astype("Float32"), SINGLE.astype("float16"), SINGLE.map("{:.8f}".format)],
    ids=["single", "widened", "nullable", "half", "printed"],
)
def test_a_score_at_the_threshold_is_flagged_in_any_precision(stored):
    assert (ROUNDED["score"] == 0.29).sum() > 10
    found = predictions(ROUNDED.assign(score=stored), {"flag": {"threshold": 0.29}})
    assert found["flagged"].tolist() == (ROUNDED["score"] >= 0.29).tolist()


def test_single_precision_keeps_a_value_on_its_side_of_a_band_or_an_outcome():
    table = TABLE.assign(a1c=np.resize(np.float32([5.6, 5.7, 6.4, 6.5]), len(TABLE)))
    sections = {"groups": {"a1c": {"bins": [5.7]}}, "outcomes": {"event": {"column": "a1c", "above": 6.4}}}
    cohort = assemble_cohort(load_study(study(**sections), has_data=True), table)
    assert cohort.attributes["a1c"].codes[:4].tolist() == [0, 1, 1, 1]
    assert cohort.outcomes["event"].values[:4].tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("no", "yes", "scale"), [(0, 1, "probability"), (False, True, "probability"), (1, 2, "rank"), (0, 100, "percent")]
)
@pytest.mark.parametrize("cut", [0.2, 0.6])
def test_a_column_of_decisions_is_flagged_as_it_stands(no, yes, scale, cut):
    alert = TABLE["score"] > cut
    found = predictions(TABLE.assign(score=np.where(alert, yes, no)), {"scale": scale})
    assert found["flagged"].tolist() == alert.tolist()


def test_decisions_have_no_calibration_and_tiers_are_not_divided_by_lot():
    found = overall(TABLE.assign(score=TABLE["score"] > 0.3), {})
    assert found[["calibration_slope", "observed_to_expected", "mean_risk"]].isna().all()
    tiers = np.digitize(TABLE["score"], [0.2, 0.45])
    assert predictions(TABLE.assign(score=tiers), {"scale": "rank"})["flagged"].tolist() == (tiers == 2).tolist()


def test_percentages_among_shares_are_the_same_risks_or_are_refused():
    odd = TABLE.index % 2 == 1
    mixed = ROUNDED.assign(score=ROUNDED["score"].map(str).mask(odd, ROUNDED["score"].map("{:.0%}".format)))
    assert predictions(mixed, {})["risk"].tolist() == ROUNDED["score"].tolist()
    for scale in ("percent", "rank"):
        with pytest.raises(generator.InputError, match=r"has both `\d+%` and `0\.\d+`.*`scale`"):
            predictions(mixed, {"scale": scale})
    unsigned = TABLE.assign(score=TABLE["score"].mask(odd, 100 * TABLE["score"]))
    with pytest.raises(generator.InputError, match="probabilities among percentages"):
        predictions(unsigned, {"scale": "percent"})


@pytest.mark.parametrize("code", [99, -999])
def test_a_code_for_no_score_is_not_ranked(code):
    table = TABLE.assign(score=TABLE["visits"].mask(TABLE.index < 50, code))
    with pytest.raises(generator.InputError, match=rf"holds {code}, .*data\.missing"):
        predictions(table, {"scale": "rank"})
    assert predictions(table, {"scale": "rank"}, data={"missing": [code]})["risk"].isna().sum() == 50
    assert predictions(TABLE.assign(score=TABLE.index % 100), {"scale": "rank"})["risk"].max() == 99
