import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import generator
from generator.audits.policy import range_status
from tests.cohorts import patients, study
from tests.dated import dated_patients

NONE = np.nan


def limits(table, model=None, data=None, **policy):
    return generator.audit(study(model, policy=policy, data=data or {}), data=table).tables["policy"]


@pytest.mark.parametrize(
    ("figures", "bounds", "status"),
    [
        ((0.70, 0.66, 0.74), (0.65, NONE), "met"),
        ((0.70, 0.65, 0.74), (0.65, NONE), "met"),
        ((0.70, 0.64, 0.76), (0.65, NONE), "undetermined"),
        ((0.64, 0.60, 0.68), (0.65, NONE), "not_met"),
        ((0.10, 0.08, 0.12), (NONE, 0.11), "undetermined"),
        ((1.30, 1.20, 1.40), (0.8, 1.25), "not_met"),
        ((1.00, 0.90, 1.10), (0.8, 1.25), "met"),
        ((1.00, NONE, NONE), (0.8, 1.25), "undetermined"),
        ((NONE, NONE, NONE), (0.65, NONE), "undetermined"),
    ],
)
def test_only_the_whole_interval_meets_a_limit(figures, bounds, status):
    assert range_status(*figures, *bounds) == status


def test_each_limit_is_set_against_its_own_measure():
    table = patients(4000)
    found = limits(
        table,
        min_auroc=0.65,
        min_sensitivity=0.6,
        min_ppv=0.4,
        max_false_positive_rate=0.05,
        observed_to_expected=[0.8, 1.25],
        calibration_slope=[1.3, 2],
    )
    assert found.status.tolist() == ["met", "not_met", "met", "not_met", "met", "not_met"]
    flagged, event = table.score > table.score.quantile(0.8), table.event == 1
    truth = [roc_auc_score(event, table.score), flagged[event].mean(), event[flagged].mean(), flagged[~event].mean()]
    assert found.estimate[:5].tolist() == pytest.approx([*truth, event.sum() / table.score.sum()])


def test_a_perfect_score_on_a_handful_of_patients_meets_nothing():
    table = patients(8).assign(event=[0, 1] * 4, score=[0.1, 0.9] * 4, race=["White", "White", "Black", "Black"] * 2)
    found = limits(table, min_auroc=0.65, no_disparity="race")
    assert found.estimate[0] == 1
    assert found.status.tolist() == ["undetermined", "undetermined"]


def test_a_planted_bias_fails_only_its_own_attribute():
    found = limits(patients(6000, black_scores_lowered_by=1.2), no_disparity=["race", "sex"])
    assert found.status.tolist() == ["not_met", "met"]
    assert found.comparisons.tolist() == [15, 5]


def test_a_gap_that_risk_explains_meets_no_disparity_but_is_not_ruled_out():
    table = patients(8000)
    table["sex"] = np.where(table.age > 57, "Female", "Male")
    group = table.sex.value_counts().index[1]
    gap = {"attribute": "sex", "groups": group, "measures": "sensitivity"}
    assert limits(table, no_disparity="sex", rule_out_gaps=gap).status.tolist() == ["met", "not_met"]


def test_no_disparity_is_undetermined_while_a_large_group_is_not_cleared():
    [found] = limits(patients(900), no_disparity="race").itertuples()
    assert (found.status, found.disparities) == ("undetermined", 0)


def test_a_threshold_that_flags_nobody_is_no_clean_bill():
    found = limits(patients(4000), {"scores": "score", "flag": {"threshold": 0.999}}, no_disparity="race", min_ppv=0.1)
    assert found.status.tolist() == ["undetermined", "undetermined"]
    assert found.reason[0] == "nobody was flagged"


@pytest.mark.parametrize(("size", "status"), [(600, "undetermined"), (40_000, "met")])
def test_ruling_out_a_gap_takes_enough_patients(size, status):
    gap = {"attribute": "race", "groups": ["black"], "measures": ["sensitivity", "auroc"]}
    found = limits(patients(size), rule_out_gaps=[gap])
    assert found[["level", "status"]].to_numpy().tolist() == [["Black", status]] * 2


def test_a_small_gap_that_the_report_names_as_the_fault_is_not_met():
    gap = {"attribute": "race", "groups": "Black", "measures": "observed_to_expected"}
    settings = study(policy={"rule_out_gaps": gap})
    tables = generator.audit(settings, data=patients(20_000, black_scores_lowered_by=0.2)).tables
    finding = tables["findings"].query("group == 'Black' and metric == 'observed_to_expected'").iloc[0]
    assert (finding.verdict, finding.leads, tables["policy"].status[0]) == ("inconclusive", True, "not_met")


def test_ranks_have_no_calibration_to_meet_a_limit_with():
    gap = {"attribute": "race", "groups": "Black", "measures": "observed_to_expected"}
    found = limits(patients(), {"scores": "score", "scale": "rank"}, observed_to_expected=[0.5, 2], rule_out_gaps=gap)
    assert set(zip(found.status, found.reason, strict=True)) == {("undetermined", "the scores are ranks, not risks")}


def test_only_a_standing_alert_fails_no_drift():
    table = dated_patients()

    def status(shifted):
        drifted = table.assign(score=table.score.where(~shifted, table.score / 3))
        return limits(drifted, data={"time": "day"}, no_drift=True).status[0]

    assert status(table.day > "2030") == "met"
    assert status(table.day >= "2025-07-01") == "not_met"
    assert status(table.day.between("2025-01-01", "2025-03-31")) == "met"
    assert limits(table, no_drift=True).loc[0, ["status", "reason"]].tolist() == [
        "undetermined",
        "it needs each row’s date",
    ]


def test_drift_in_a_shared_input_fails_every_model_that_uses_it():
    table = dated_patients()
    table.loc[table.day >= "2025-07-01", "lab"] += 2
    settings = study({"scores": "score", "features": ["lab"]}, data={"time": "day"}, policy={"no_drift": True})
    settings["models"] |= {name: settings["models"]["m"] | {"features": [name]} for name in ("lab", "visits")}
    assert generator.audit(settings, data=table).tables["policy"].status.tolist() == ["not_met", "not_met", "met"]


def test_required_sections_are_looked_for_on_each_bound_models_card(tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "card.md").write_text("## Purpose\nTo plan calls.\n## Oversight\nTODO\n")
    (tmp_path / "models" / "b.md").write_text("## Oversight\nA nurse decides.\n")
    policy = {"card_sections": ["Intended use", "oversight"], "models": ["m", "b"]}
    settings = study(policy=policy, site={"content": tmp_path})
    settings["models"] |= dict.fromkeys("bc", settings["models"]["m"])
    found = generator.audit(settings, data=patients(200)).tables["policy"]
    assert found[["model", "status", "reason"]].to_numpy().tolist() == [["m", "not_met", "oversight"], ["b", "met", ""]]


def test_a_bare_none_meets_a_required_section_only_where_that_asks_for_a_disclosure(tmp_path):
    (tmp_path / "card.md").write_text("## Funding\nNone\n## Oversight\n**None.**\n## Ethics\nNone was needed.\n")
    settings = study(policy={"card_sections": ["funding", "oversight", "ethics"]}, site={"content": tmp_path})
    found = generator.audit(settings, data=patients(200)).tables["policy"]
    assert found[["status", "reason"]].to_numpy().tolist() == [["not_met", "oversight"]]


def gaps(**changes):
    return {"rule_out_gaps": [{"attribute": "race", "groups": ["Black"], "measures": ["ppv"]} | changes]}


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({"no_disparity": ["rase"]}, "policy.no_disparity: `rase` .* did you mean `race`"),
        ({"models": ["n"], "min_auroc": 0.6}, "policy.models: `n` .* `m`"),
        ({"min_auc": 0.6}, "did you mean `min_auroc`"),
        ({"min_auroc": 65}, "write 0.65"),
        ({"observed_to_expected": [1.25, 0.8]}, "lower limit first"),
        ({"card_sections": ["oversite"]}, "did you mean `oversight`"),
        (gaps(attribute="rase"), "rule_out_gaps.attribute: `rase` .* did you mean `race`"),
        (gaps(groups=["Blak"]), "rule_out_gaps.groups: no group `Blak`; did you mean `Black`"),
        (gaps(groups=["White"]), "`White` is the reference"),
        (gaps(measures=["sensitivty"]), "did you mean `sensitivity`"),
    ],
)
def test_a_mistake_is_named_with_its_fix(policy, message):
    with pytest.raises(generator.InputError, match=message):
        limits(patients(200), **policy)
