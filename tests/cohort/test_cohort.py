"""Rows, groups, outcomes, weights and splits, as a user of `generator.audit` meets them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import generator
from generator.cohort.assembly import assemble_cohort
from generator.study.loading import load_study
from tests.cohorts import FEATURES, patients, study

TABLE = patients(400)
TRAINED = {"train": "xgboost", "features": FEATURES, "params": {"n_estimators": 5}}
ROW = np.arange(400)
DAYS = pd.Timestamp("2024-01-01 09:00") + pd.to_timedelta(ROW, "D")


def cohort_of(table, model=None, **sections):
    return assemble_cohort(load_study(study(model, **sections), has_data=True), table)


def metrics_of(table, **sections):
    metrics = generator.audit(study(**sections), data=table, jobs=1).tables["metrics"]
    return metrics.set_index(["attribute", "metric", "group"]).sort_index()


def test_empty_and_differently_spelt_groups_add_up_to_the_cohort():
    race = TABLE.race.mask(ROW < 20, "white ").mask(ROW < 10, "WHITE").mask(ROW >= 380, "").mask(ROW >= 390, "missing")
    sizes = metrics_of(TABLE.assign(race=race)).loc[("race", "prevalence"), "n"]
    assert sorted(sizes.index) == ["Asian", "Black", "Hispanic", "Missing", "White"]
    assert (sizes["Missing"], sizes["White"], sizes.sum()) == (20, 20 + (TABLE.race[20:380] == "White").sum(), 400)
    assert "`WHITE` as `White`" in cohort_of(TABLE.assign(race=race)).notes[0]


def test_a_group_of_two_and_one_without_the_outcome_are_audited():
    table = TABLE.assign(race=TABLE.race.mask(ROW < 2, "Rare"), event=TABLE.event.mask(ROW < 2, 0))
    tables = generator.audit(study(), data=table, jobs=1).tables
    assert set(tables["findings"].query("group == 'Rare'").verdict) == {"inconclusive"}
    assert tables["metrics"].query("group == 'Rare' and metric == 'sensitivity'").estimate.isna().all()


def test_bins_start_at_their_edge_and_labels_merge():
    table = TABLE.assign(age=np.resize([44, 45, 64, 65], 400), sex=np.resize([1, 2, 3, 3], 400), old=ROW % 4 == 0)
    groups = {"age": {"bins": [45, 65], "reference": "45-64"}, "old": {"reference": True}}
    groups["sex"] = {"labels": {"1": "Male", "2": "Other", "3": "Other"}, "reference": 1}
    found = cohort_of(table, groups=groups).attributes
    assert list(found["age"].row_groups[:4]) == ["Under 45", "45–64", "45–64", "65 and over"]
    assert list(found["sex"].row_groups[:4]) == ["Male", "Other", "Other", "Other"]
    assert [each.groups[each.reference] for each in found.values()] == ["45–64", "True", "Male"]


@pytest.mark.parametrize(
    ("values", "rule", "expected"),
    [
        (["<30", ">30", "NO", ""], {"positive": ["<30"]}, [1, 0, 0, np.nan]),
        (["Yes", "no", "Y", "NA"], {}, [1, 0, 1, np.nan]),
        (["TRUE", "FALSE", "true", None], {"positive": True}, [1, 0, 1, np.nan]),
        ([1, 2, 3, 4], {"positive": ["2", 3.0]}, [0, 1, 1, 0]),
        ([2, 3, 4, None], {"above": 3}, [0, 0, 1, np.nan]),
        (["Y", "N", "NULL", "Unknown"], {"positive": ["Y"]}, [1, 0, np.nan, np.nan]),
        (["T", "F", "?", "None"], {}, [1, 0, np.nan, np.nan]),
        (["Dead", "Alive", "N/A", "?"], {"positive": "Dead", "blank": "unknown"}, [1, 0, np.nan, np.nan]),
        (["Dead", "Alive", "Unknown", ""], {"positive": ["Dead", "Unknown"]}, [1, 0, 1, np.nan]),
        (["Y", "", "NULL", "Unknown"], {"blank": "no"}, [1, 0, 0, np.nan]),
        ([9, 2, None, None], {"top": 0.25, "blank": "no"}, [1, 0, 0, 0]),
        ([1, 5, 5, 2], {"top": 0.4}, [0, 1, 1, 0]),
    ],
)
def test_outcomes_follow_their_rule(values, rule, expected):
    cohort = cohort_of(TABLE.assign(event=values * 100), outcomes={"event": rule})
    np.testing.assert_array_equal(cohort.outcomes["event"].values[:4], expected)


def test_a_code_for_missing_stays_unknown_where_blank_means_no():
    table = TABLE.assign(event=[1, None, -9, None] * 100)
    cohort = cohort_of(table, outcomes={"event": {"blank": "no"}}, data={"missing": [-9]})
    np.testing.assert_array_equal(cohort.outcomes["event"].values[:4], [1, 0, np.nan, 0])


@pytest.mark.parametrize("capped", ["90+", ">89", ">=90", "≥ 90", "90 or older"])
def test_a_capped_age_is_ninety(capped):
    table = TABLE.assign(age=TABLE.age.astype(object).mask(TABLE.age > 89, capped))
    cohort = cohort_of(table, groups={"age": {"bins": [65, 90]}})
    assert cohort.table.age.tolist() == TABLE.age.clip(upper=90).tolist()
    assert f"`{capped}` is read as 90" in cohort.notes[0]


def test_bands_other_units_and_standardised_ages_are_left_alone():
    bands = cohort_of(TABLE.assign(age=["18-64", "65+"] * 200), groups={"age": {}})
    assert bands.attributes["age"].groups == ["18-64", "65+"]
    days = cohort_of(TABLE.assign(age=TABLE.age * 365), TRAINED, columns={"age": {"unit": "days"}})
    assert days.table.age.min() == 18 * 365
    assert cohort_of(TABLE.assign(age=(TABLE.age - 57) / 22), TRAINED).table.age.min() < 0
    coded = cohort_of(TABLE.assign(age=TABLE.age.mask(ROW < 9, 999)), TRAINED, data={"missing": [999]})
    assert coded.table.age.isna().sum() == 9


def test_percentages_below_one_work_for_a_rare_outcome():
    table = patients(2000).assign(event=np.arange(2000) % 250 == 0)
    assert cohort_of(table, {"scores": "score", "scale": "percent"}).outcomes["event"].values.sum() == 8


@pytest.mark.parametrize("form", ["frame", "csv", "parquet"])
@pytest.mark.parametrize("seed", [0, "x"])
def test_misspelt_values_are_reported_with_column_and_schema_mistakes(tmp_path, form, seed):
    table, data = TABLE.assign(event=["Poor", "Good"] * 200), {}
    if form != "frame":
        data = {"path": tmp_path / "stays"}
        getattr(table, f"to_{form}")(data["path"], index=False)
    groups = {"race": {"reference": "Whtie"}, "sex": {"labels": {"Male": "Men"}, "reference": "men"}, "wrd": {}}
    settings = study(groups=groups, outcomes={"event": {"positive": "Por"}}, seed=seed, data=data)
    given = table if form == "frame" else None
    with pytest.raises(generator.InputError) as caught:
        assemble_cohort(load_study(settings, table=given), given)
    keys = [problem.partition(":")[0] for problem in caught.value.problems]
    assert keys == ["seed"] * bool(seed) + ["groups.wrd", "groups.race.reference", "outcomes.event.positive"]


def test_a_weight_of_two_is_a_repeated_row_without_its_precision():
    weights = 1 + (ROW % 3 == 0)
    weighted = metrics_of(TABLE.assign(w=weights), data={"weight": "w"}).loc["all"]
    repeated = metrics_of(TABLE.loc[TABLE.index.repeat(weights)], data={"id": None, "keep_duplicates": True}).loc["all"]
    for metric in ("prevalence", "auroc"):
        assert weighted.estimate[metric].item() == pytest.approx(repeated.estimate[metric].item())
        assert (weighted.high - weighted.low)[metric].item() > (repeated.high - repeated.low)[metric].item()


def test_excluded_and_weightless_rows_are_counted():
    table = TABLE.assign(code=["11", "13.0", "?", "", "5"] * 80, w=(ROW != 4) * 2.0)
    table["lab"] = table.lab.astype(str).mask(ROW == 0, "haemolysed")
    data = {"exclude": {"code": [11, 13, ""]}, "missing": ["?"], "weight": "w", "id": None}
    cohort = cohort_of(table, TRAINED, data=data)
    assert (len(cohort), cohort.rows_excluded, cohort.ids[0], cohort.weights.mean()) == (79, 321, "10", 1)


def test_ids_keep_their_text():
    ids = ["007", "7", "a/b", "../x", "CON", "Ab", "aB", "x" * 300, "NA", "=1+1", *TABLE.id[10:]]
    assert sorted(generator.audit(study(), data=TABLE.assign(id=ids), jobs=1).tables["predictions"].id) == sorted(ids)


def test_whole_ids_saved_as_decimals_are_the_same_ids():
    saved, clean = (cohort_of(TABLE.assign(id=[f"{n}{end}" for n in ROW * 7]), TRAINED) for end in (".0", ""))
    assert saved.ids.tolist() == clean.ids.tolist() == [str(n) for n in ROW * 7]
    assert (saved.held_out == clean.held_out).all()


def test_no_patient_is_on_both_sides_of_a_random_split():
    cohort = cohort_of(TABLE.assign(who=ROW % 100), TRAINED, data={"patient": "who"}, split={"holdout": 0.3})
    assert pd.Series(cohort.held_out).groupby(cohort.people).mean().value_counts().to_dict() == {0: 70, 1: 30}


def test_repeated_patients_widen_intervals():
    table = pd.concat([TABLE] * 4).rename(columns={"id": "who"})
    alone, repeated = metrics_of(TABLE), metrics_of(table, data={"id": None, "patient": "who", "keep_duplicates": True})
    assert repeated.low["all", "prevalence", "all"] == pytest.approx(alone.low["all", "prevalence", "all"], abs=0.003)


def test_rows_that_name_no_patient_are_not_one_person():
    cohort = cohort_of(TABLE.assign(who=["a", "", "NULL", "a"] * 100), data={"patient": "who"})
    assert cohort.people.max() + 1 == 201


@pytest.mark.parametrize("model", [None, TRAINED])
@pytest.mark.parametrize("split", [{"after": "2024-01-30"}, {"column": "part"}])
def test_a_stated_split_holds_for_any_model_and_drops_returning_patients(model, split):
    table = TABLE.assign(day=DAYS, who=ROW % 390, part=np.where(ROW < 30, "Train", "test"))
    cohort = cohort_of(table, model, data={"time": "day", "patient": "who"}, split=split)
    assert cohort.held_out.tolist() == [False] * 30 + [True] * 360
    assert cohort.rows_excluded == 10
    assert "10 held-out rows of 10 patients" in cohort.notes[0]


def test_percentages_work_with_their_scale():
    percent = metrics_of(TABLE.assign(score=TABLE.score * 100), model={"scores": "score", "scale": "percent"})
    np.testing.assert_allclose(percent.estimate, metrics_of(TABLE).estimate, atol=1e-8)


@pytest.mark.parametrize(
    ("columns", "sections", "message"),
    [
        ({"event": ["<30", "NO"] * 200}, {}, "`<30`, `NO`.*positive"),
        ({"event": ["Poor", "Good"] * 200}, {"outcomes": {"event": {"positive": ["Por"]}}}, "did you mean `Poor`"),
        ({"event": ["Y", ""] * 200}, {}, 'empty in 200 rows.*blank = "no"'),
        ({"event": ["Y", "NULL"] * 200}, {"outcomes": {"event": {"positive": "Y"}}}, '`NULL` in 200.*blank = "no"'),
        ({"event": ["<30", ">30", "NA", "NA"] * 100}, {"outcomes": {"event": {"positive": "<30"}}}, r"event\.blank"),
        ({}, {"model": {"scores": "score", "scale": "percent"}}, r"m\.scale.*look like probabilities"),
        ({"age": TABLE.age.mask(ROW == 3, 999)}, {"groups": {"age": {"bins": 65}}}, r"`999`.*row 4.*data\.missing"),
        ({"age": TABLE.age.mask(ROW == 3, -1)}, {"model": TRAINED}, r"`-1`.*data\.missing"),
        ({"age": ["50", "90+"] * 200}, {"groups": {"age": {"bins": [65, 95]}}}, "no edge above 90"),
        ({"event": 0}, {}, "no row has the outcome"),
        ({"event": None}, {}, "empty in every row"),
        ({"score": TABLE.score * 100}, {}, 'scale = "percent"'),
        ({"score": TABLE.score * 900}, {"model": {"scores": "score", "scale": "percent"}}, "between 0 and 100"),
        ({"score": "high"}, {}, r"models\.m\.scores.*`high`"),
        ({"id": ROW // 2}, {}, r"`0` is in rows 1 and 2.*data\.patient"),
        ({"id": TABLE.id.mask(ROW == 4, " ")}, {}, "empty in 1 row .first in row 5"),
        ({"w": ROW - 1}, {"data": {"weight": "w"}}, "`-1` in row 1"),
        ({"w": np.where(ROW, 1, np.nan)}, {"data": {"weight": "w"}}, r"data\.weight.*exclude"),
        ({}, {"groups": {"race": {"reference": "Whtie"}}}, "did you mean `White`"),
        ({}, {"groups": {"age": {}}}, r"bins = \[\d+, \d+, \d+\]"),
        ({}, {"groups": {"ward": {"bins": [1]}}}, "should hold numbers"),
        ({"note": TABLE.id}, {"groups": {"note": {}}}, "limit is 200 groups"),
        ({}, {"data": {"exclude": {"sex": ["male", "female"]}}}, "every row"),
        ({"day": DAYS}, {"data": {"time": "day"}, "split": {"after": "2030-01-01"}}, "2024-01-01 to 2025-02-03"),
        ({"part": "validation"}, {"split": {"column": "part"}}, "`validation`"),
        ({"event": 2, "score": -1, "sex": None}, {}, "^3 problems"),
    ],
)
def test_unusable_data_is_refused_with_the_fix(columns, sections, message):
    with pytest.raises(generator.InputError, match=message):
        generator.audit(study(**sections), data=TABLE.assign(**columns))


def test_patient_numbers_that_a_program_has_respelt_are_one_person_or_are_refused():
    numbers = pd.Series(ROW // 2).astype("str") + np.where(ROW % 2, ".0", "")
    assert len(set(cohort_of(TABLE.assign(mrn=numbers), data={"patient": "mrn"}).people)) == 200
    with pytest.raises(generator.InputError, match=r"data\.patient.*`1\.23457E\+11` in row 4.*rounded"):
        cohort_of(TABLE.assign(mrn=numbers.mask(ROW == 3, "1.23457E+11")), data={"patient": "mrn"})


@pytest.mark.parametrize("groups", [["-2", "-1", "0", "1"], ["<18", "18-64", "65", ">65"]])
def test_numbered_groups_keep_their_natural_order(groups):
    table = TABLE.assign(band=np.resize(groups[::-1], 400))
    assert cohort_of(table, groups={"band": {}}).attributes["band"].groups == groups


def test_a_column_that_the_study_spells_in_two_ways_is_one_column():
    def audited(features, table=TABLE):
        model, trust = {"train": "logistic", "features": features}, {"uncertainty": "percentile"}
        return generator.audit(study(model, trust=trust, columns={"Lab": {"unit": "mg"}}), data=table, jobs=1)

    alike, unlike = audited(["race", "lab"]), audited(["Race", "lab", "LAB"])
    assert unlike.tables["predictions"].counterfactual_gap.abs().max() > 0
    pd.testing.assert_frame_equal(unlike.tables["predictions"], alike.tables["predictions"])
    assert unlike._context.study.column("lab").unit == "mg"
    both = audited(["Race", "lab"], TABLE.assign(Race=TABLE.ward))._context.cohort.table
    assert (set(both["Race"]), set(both["race"])) == (set(TABLE.ward), set(TABLE.race))


def test_one_misspelt_value_among_those_to_exclude_is_named():
    cohort = cohort_of(TABLE, data={"exclude": {"ward": ["medical", "Surgcal", ""]}})
    assert cohort.notes == ["data.exclude.ward: no row has `Surgcal`."]


def test_a_table_in_place_of_the_study_is_explained():
    with pytest.raises(generator.InputError, match="A table goes in `data=`"):
        generator.audit(TABLE)


@pytest.mark.parametrize("word", ["NULL", "(null)", "<NA>", "N/A", "nan", "\\N", "?", "-", "#N/A", "(Blank)", "None"])
def test_a_word_for_an_empty_cell_is_no_group_and_no_hospital(word):
    table = TABLE.assign(race=TABLE.race.mask(ROW < 240, word), ward=TABLE.ward.mask(ROW < 240, word))
    cohort = cohort_of(table, groups={"race": {}}, data={"site": "ward"})
    race = cohort.attributes["race"]
    assert ((race.row_groups == "Missing").sum(), race.groups[race.reference]) == (240, "White")
    assert cohort.table["ward"].isna().sum() == 240


def test_real_answers_that_look_like_empty_cells_stay():
    columns = {"a1c": ["None", ">7"], "rhesus": ["+", "-"], "blood": ["AB+", "AB"], "origin": ["NA", "EU"]}
    table = TABLE.assign(**{name: values * 200 for name, values in columns.items()})
    groups = {name: {} for name in columns} | {"origin": {"labels": {"NA": "North America"}}}
    found = {name: set(own.groups) for name, own in cohort_of(table, groups=groups).attributes.items()}
    assert found == {name: set(values) for name, values in columns.items()} | {"origin": {"North America", "EU"}}


@pytest.mark.parametrize(
    "spellings",
    [
        ["Black;White", "White;Black", "white; black", "White|Black"],
        ["Black, White", "White and Black", '["White", "Black"]', "Black/White/Black"],
        [["Black", "White"], ["White", "Black"]] * 2,
        ["1;3", "3;1", "3; 1", "1|3"],
    ],
)
def test_the_same_races_in_any_order_are_one_group(spellings):
    table = TABLE.assign(race=[*spellings * 25, *TABLE.race[100:]])
    race = cohort_of(table).attributes["race"]
    assert (len(race.groups), (race.codes == race.codes[0]).sum()) == (5, 100)


@pytest.mark.parametrize(("tick", "clear"), [(1, 0), ("Checked", "Unchecked"), (True, False), ("X", ""), (3, None)])
def test_tick_boxes_are_one_attribute_with_every_race(tick, clear):
    ticks = {"race___1": [tick, clear, tick, clear] * 100, "race___3": [clear, tick, tick, clear] * 100}
    table = TABLE.drop(columns="race").assign(**ticks)
    groups = {"race": {"boxes": {"race___1": "White", "race___3": "Black"}, "reference": "White"}}
    found = cohort_of(table, TRAINED, groups=groups).attributes["race"].row_groups
    assert list(found[:4]) == ["White", "Black", "Black + White", "Missing"]
    with pytest.raises(generator.InputError, match=r"race\.boxes: `race___1` holds `2`"):
        cohort_of(table.assign(race___1=[1, 2] * 200), groups=groups)
    with pytest.raises(generator.InputError, match=r"already has a column `race`\. Give the attribute another name"):
        cohort_of(table.assign(race="White"), groups=groups)


@pytest.mark.parametrize("copies", [3, 1 + ROW % 3])
def test_copies_of_rows_never_fall_on_both_sides_of_the_split(copies):
    joined = TABLE.loc[TABLE.index.repeat(copies)]
    with pytest.raises(generator.InputError, match="bad join"):
        cohort_of(joined, TRAINED)
    for table, data in [(joined.drop(columns="id"), {"id": None}), (joined.assign(id=range(len(joined))), {})]:
        with pytest.raises(generator.InputError, match=r"keep_duplicates.*bad join"):
            cohort_of(table, TRAINED, data=data)
        assert len(cohort_of(table, TRAINED, data=data | {"keep_duplicates": True})) == len(joined)
    with pytest.raises(generator.InputError, match="bad join"):
        cohort_of(joined, TRAINED, data={"id": None, "patient": "id"})


def test_a_few_copies_are_found_among_patients_who_are_alike_by_chance():
    table = patients(2000).drop(columns="id")
    twins = table[:3].assign(event=1 - table.event[:3])
    with pytest.raises(generator.InputError, match="bad join"):
        cohort_of(pd.concat([table, twins, table[-200:]], ignore_index=True), TRAINED, data={"id": None})


def test_a_patients_points_may_be_the_same_at_each_round():
    rounds = TABLE.loc[TABLE.index.repeat(1 + ROW % 4)].assign(score=lambda rows: rows.visits)
    found = cohort_of(rounds, {"scores": "score", "scale": "rank"}, data={"id": None, "patient": "id"})
    assert len(found) == len(rounds)
    assert "every row counts in the rates" in found.notes[0]


def test_an_outcome_that_follows_from_the_inputs_makes_no_copies():
    table = patients(2000).assign(event=lambda rows: rows.age > 65)
    assert len(cohort_of(table, {"train": "forest", "features": ["age", "ward"]})) == 2000


def test_patients_who_are_alike_by_chance_are_no_copies():
    for seed in range(10):
        table = patients(3000, seed).drop(columns="id").round({"score": 2 + seed % 2})
        assert table.duplicated(["race", "sex", "score", "event"]).sum() > 100
        assert len(cohort_of(table, data={"id": None})) == 3000


def test_a_holdout_applies_to_scores_and_is_refused_for_a_model_fitted_elsewhere():
    assert cohort_of(TABLE, split={"holdout": 0.3}).held_out.sum() == 120
    fitted = LogisticRegression().fit(TABLE[["age", "lab"]], TABLE.event)
    with pytest.raises(generator.InputError, match=r"split\.holdout: .* fitted elsewhere.*split\.column"):
        generator.audit(study({}, split={"holdout": 0.3}), data=TABLE, models={"m": fitted})


def test_patient_numbers_that_a_float_has_rounded_are_refused():
    with pytest.raises(generator.InputError, match=r"data\.patient.*floating-point"):
        cohort_of(TABLE.assign(who=(20_000_000 + ROW).astype("float32")), data={"patient": "who"})
