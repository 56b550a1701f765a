import numpy as np
import pytest
from scipy.special import expit, logit

import generator
from tests.cohorts import FEATURES, patients, study
from tests.disclosure.public import PublicTables
from tests.pages.reading import broken_links, read_pages, slips


def gate(table, model=None, **sections):
    settings = study(model or {"scores": "score", "features": FEATURES}, **sections)
    return PublicTables(generator.audit(settings, data=table).tables)


def test_a_slice_with_few_cases_hides_them_and_all_that_follows_from_them():
    table = patients(4000)
    table.loc[:399, ["ward", "event"]] = ["Day unit", 0]
    table.loc[:3, "event"] = 1
    made = gate(table)
    public = made.public("slices").iloc[0]
    assert (made.context["slices"].observed[0], public.rule) == (4, "ward is Day unit")
    assert public[["observed", "expected", "expected_alike", "ratio", "low", "high", "p_adjusted"]].isna().all()
    assert not any(name.startswith("confirming") for name in public.index)


def test_a_rule_that_singles_out_an_age_over_89_is_withheld():
    table = patients(4000).assign(age_band=lambda rows: np.where(rows.age >= 89, "95 to 99", "Younger"))
    table["score"] = expit(logit(table.true_risk) - 3 * (table.age >= 89))
    made = gate(table, {"scores": "score", "features": ["age_band"]})
    assert "95" in made.context["slices"].rule[0]
    assert made.public("slices").rule[0] == ""
    assert made.public("slice_conditions").empty


def test_small_groups_have_no_proxy_or_gap_figures():
    table = patients(1500)
    table.loc[:5, "race"], table.loc[6:21, "race"] = "Zanzibari", "Manx"
    made = gate(table, {"train": "xgboost", "features": FEATURES, "params": {"n_estimators": 10}})
    for name, figures in {"proxies": ["n", "auroc"], "score_gaps": ["n", "gap", "low", "high"]}.items():
        public = made.public(name).set_index("group")[figures]
        assert "Zanzibari" not in public.index
        assert public.loc[["Manx"]].isna().all(axis=None)
        assert public.loc[["Black"]].notna().all(axis=None)
        assert (public.n.dropna() % 5 == 0).all()


@pytest.mark.parametrize(
    ("size", "lead"),
    [(4000, "underestimates risk for patients aged 60 or more whose ward is “<b>ICU”,"), (60, "cannot tell")],
)
def test_both_editions_read_well(tmp_path, size, lead):
    table = patients(size).replace({"ward": {"Cardiac": "<b>ICU"}})
    table["score"] = expit(logit(table.true_risk) - 2.5 * ((table.ward == "<b>ICU") & (table.age >= 60)))
    model = {"scores": "score", "features": ["age", "ward"]}
    settings = study(model, data={"sensitivity": "confidential"}, site={"pages": ["hidden-groups"]})
    for folder in generator.audit(settings, data=table).write(tmp_path / "site").folders.values():
        pages = read_pages(folder)
        assert lead in pages["hidden-groups.html"].text
        assert slips(pages) == broken_links(folder, pages) == []


def test_a_named_group_that_a_rank_misses_is_one_finding_and_not_two(tmp_path):
    settings = study({"scores": "score", "scale": "rank"}, site={"pages": ["hidden-groups"]})
    report = generator.audit(settings, data=patients(4000, black_scores_lowered_by=1.2))
    report.write(tmp_path / "site")
    pages = read_pages(tmp_path / "site")
    assert "They account for its error on Black patients" in pages["hidden-groups.html"].text
    assert "found one problem" in pages["index.html"].text
    assert "underestimates risk for Black patients" in pages["index.html"].text
    assert "hidden_group" not in set(report.tables["conclusions"].kind)
