"""Kinds of help, against planted parts and models fitted by hand."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import generator
from tests.circumstances import DOMAINS, tagged_study, with_circumstances

KINDS = list(DOMAINS.values())


@pytest.fixture(scope="module")
def planted():
    table = with_circumstances()
    return table, generator.audit(tagged_study(), data=table).tables


def overall(tables):
    return tables["help_models"].query("attribute == 'all'").set_index("inputs")


def test_the_parts_add_up_to_the_risk(planted):
    _, tables = planted
    total = tables["help_parts"][["baseline", *KINDS, "untagged"]].sum(axis=1)
    np.testing.assert_allclose(expit(total), tables.primary.scores, atol=1e-6)


def test_the_planted_driver_is_found_and_matched_with_its_support(planted):
    table, tables = planted
    truth, parts = table[[f"true_{kind}" for kind in KINDS]].set_axis(KINDS, axis=1), tables["help_parts"]
    assert (parts.driver == truth.idxmax(axis=1).where(truth.max(axis=1) > 0, "none")).mean() > 0.92
    assert set(parts.query("driver == 'access'").support) == {"transport, reminders or telehealth"}


def test_only_a_tagged_part_that_raises_the_risk_is_named(planted):
    parts = planted[1]["help_parts"]
    nothing_raises = (parts[KINDS] <= 0).all(axis=1)
    assert (nothing_raises & (parts.untagged > 0)).sum() > 100
    assert set(parts.loc[nothing_raises, ["driver", "support"]].itertuples(index=False)) == {("none", "")}
    assert parts.untagged_is_larger.equals(parts.untagged > parts[KINDS].max(axis=1).clip(lower=0))


def test_the_summary_counts_flagged_held_out_patients_by_group(planted):
    table, tables = planted
    flagged = tables["help_parts"][tables.primary.evaluated & tables.primary.flagged]
    summary = tables["help_drivers"].query("attribute == 'race'").set_index(["group", "driver"])
    assert summary.query("patients > 0").patients.to_dict() == flagged.groupby([table.race, "driver"]).size().to_dict()
    assert summary.low["Black", "social"] > summary.high["White", "social"]


def test_each_single_domain_model_matches_one_fitted_by_hand(planted):
    table, tables = planted
    train, test = table[~tables.cohort.held_out], table[tables.cohort.held_out]
    for column, kind in DOMAINS.items():
        risk = LogisticRegression().fit(train[[column]], train.event).predict_proba(test[[column]])[:, 1]
        row = overall(tables).loc[kind]
        assert row.auroc == pytest.approx(roc_auc_score(test.event, risk))
        assert row.cases_reached == pytest.approx(test.event.iloc[np.argsort(-risk)[:600]].sum(), abs=3)
        assert (row.auroc_direction, row.reach_direction) == (-1, -1)


def test_the_paired_interval_matches_a_bootstrap(planted):
    table, tables = planted
    rows, random = np.flatnonzero(tables.cohort.held_out), np.random.default_rng(0)
    event, lab, full = table.event.to_numpy(), table.lab.to_numpy(), tables.primary.scores
    samples = (random.choice(rows, len(rows)) for _ in range(150))
    gaps = [roc_auc_score(event[drawn], lab[drawn]) - roc_auc_score(event[drawn], full[drawn]) for drawn in samples]
    row = overall(tables).loc["clinical"]
    assert row.auroc_gap_high - row.auroc_gap == pytest.approx(1.96 * np.std(gaps), rel=0.15)


def test_a_social_input_that_is_noise_is_not_shown_to_help():
    settings = tagged_study({"train": "logistic", "features": ["lab", "hardship"]})
    found = overall(generator.audit(settings, data=with_circumstances(3000, social=0)).tables)
    assert list(found.index) == ["full", "clinical", "social"]
    assert found.auroc_direction.tolist() == [0, 0, -1]


def test_a_supplied_model_is_split_and_its_stand_ins_are_judged_on_other_patients():
    table = with_circumstances(2000)
    fitted = LogisticRegression().fit(table[list(DOMAINS)], table.event)
    tables = generator.audit(tagged_study({}), data=table, models={"m": fitted}).tables
    assert tables["help_drivers"].query("attribute == 'all'").patients.sum() == 400
    assert overall(tables).stand_in.all()
    assert overall(tables).n["full"] == pytest.approx(1000, abs=80)


def test_the_default_is_the_first_model_with_two_domains_and_a_setting_names_another():
    settings, table = tagged_study({"scores": "score", "features": list(DOMAINS)}), with_circumstances(300)
    for name, features in {"one": ["lab", "age"], "two": ["lab", "distance"], "three": list(DOMAINS)}.items():
        settings["models"][name] = {"outcome": "event", "train": "logistic", "features": features}
    for named, expected in ((None, "two"), ("three", "three")):
        assert set(generator.audit(settings | {"help": {"model": named}}, data=table).tables["help_parts"].model) == {
            expected
        }
    with pytest.raises(KeyError, match="at least two kinds"):
        generator.audit(settings | {"help": {"model": "m"}}, data=table).tables["help_parts"]
