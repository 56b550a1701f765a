import numpy as np
import pytest

import generator
from generator.audits.training_data import AUDIT
from generator.disclosure import edition
from tests.cohorts import patients, study
from tests.pages.reading import broken_links, read_pages, slips


def confidential(table, model, groups=None, **settings):
    sections = {"data": {"sensitivity": "confidential"}, "site": {"pages": ["training-data"]}}
    sections |= {"training_data": {"draws": 5, "test_sets": 8, **settings}, "trust": {"uncertainty": "percentile"}}
    return generator.audit(study(model, **sections, **{"groups": groups} if groups else {}), data=table, jobs=1)


def written(report, folder):
    editions = {}
    for kind, path in report.write(folder / "site").folders.items():
        editions[kind] = read_pages(path)
        assert broken_links(path, editions[kind]) == []
        assert slips(editions[kind]) == []
    return editions


@pytest.fixture(scope="module")
def report():
    """Three outliers, a rare group named in the settings, and one input so coarse that refits hardly disagree."""
    table = patients(4000)
    table["event"] = np.random.default_rng(2).random(4000) < 0.1 + 0.4 * (table.ward == "Cardiac")
    table["event"] |= (table.race == "Black") & (np.random.default_rng(1).random(4000) < 0.45)
    table.loc[:5, "race"] = "Zanzibari"
    table.loc[table.index[table.race == "White"][:6], "lab"] = 987654
    pairs = [{"attribute": "race", "group": "Black", "against": other} for other in ("White", "Zanzibari", "Asian")]
    model = {"train": "logistic", "features": ["ward", "lab", "race"], "flag": {"threshold": 0.85}}
    return confidential(
        table, model, pairs=pairs, outliers=True, exposure="visits", learners=["logistic", "naive_bayes"]
    )


def test_small_counts_and_single_patients_stay_behind_the_gate(report):
    public = edition(report._context, "public")
    assert {table.declaration.name for table in AUDIT.tables} - set(public.tables) == {"self_consistency"}
    assert "Zanzibari" not in repr(public.study) + "".join(table.to_csv() for table in public.tables.values())
    assert 1 <= report.tables["training_design"].screened.max() <= 10
    design, stability = public.tables["training_design"], public.tables["training_stability"]
    assert design.screened.isna().all()
    assert (design[["available", "tested", "training_size", "test_set_size"]].dropna() % 5 == 0).all(axis=None)
    few = report.tables["training_stability"].fewest_people <= 10
    assert few.any()
    assert (
        stability.loc[few, ["self_consistency", "arbitrary", "low", "high", "ks", "wasserstein"]].isna().all(axis=None)
    )


def test_public_intervals_hold_the_exact_ones(report):
    exact, public = report.tables["training_value"], edition(report._context, "public").tables["training_value"]
    assert (public.low <= exact.low + 1e-3).all() and (public.high >= exact.high - 1e-3).all()
    assert not np.isin(public.change, exact.change[exact.change != 0]).any()


def test_both_editions_read_cleanly_and_carry_the_advice(report, tmp_path):
    for kind, pages in written(report, tmp_path).items():
        text = pages["training-data.html"].text
        assert "Keep Black patients in every retraining, at 25% or more of the two groups together" in text
        assert "Models need data from Black patients to get their risk right" in pages["index.html"].text
        assert "Naive Bayes, on the inputs" in pages["training-data/2.html"].text
        assert ("could not be compared with Zanzibari" in text) == (kind == "restricted")


def test_ages_over_89_are_not_compared_in_public(tmp_path):
    table = patients(2000).assign(age=lambda t: np.where(t.age > 50, 95, 60))
    report = confidential(
        table, {"train": "logistic", "features": ["lab"]}, {"age": {"bins": [92], "reference": "Under 92"}}
    )
    editions = written(report, tmp_path)
    assert "cannot be named here" in editions["public"]["training-data.html"].text
    assert "aged 92 and over" in editions["restricted"]["training-data.html"].text
