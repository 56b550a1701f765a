"""Pooled figures agree with statsmodels and the joined rows, and pooled answers follow the rules of one audit."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from markupsafe import Markup
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score
from statsmodels.stats.meta_analysis import combine_effects

import generator
from benchmarks.planted_cohorts import MODEL, Simulated
from benchmarks.pooling import Scenario, published, study_of
from generator import InputError
from generator.manifest import Manifest
from generator.pooling import pool
from generator.pooling.hospitals import ALL
from generator.pooling.shifts import group_evidence
from generator.pooling.tables import Absence
from generator.stats.bands import Z90
from generator.stats.meta_analysis import Heterogeneity, joint_shifts, variance_from_limits, wald, weighted_mean
from generator.stats.rounding import Rounder

BLACK, WHITE, ASIAN = (("race", name) for name in ("Black", "White", "Asian"))
FEMALE, MALE = ("sex", "Female"), ("sex", "Male")


@pytest.fixture(scope="module")
def tables():
    random = np.random.default_rng(3)
    return [Scenario("", shift=0.6).draw(random) for _ in range(6)]


@pytest.fixture(scope="module")
def hospitals(tables):
    return [published(name, table) for name, table in zip("ABCDEF", tables, strict=True)]


@pytest.fixture(scope="module")
def pooled(hospitals):
    return pool(hospitals)


@pytest.fixture(scope="module")
def sound(hospitals):
    """The same hospitals, with every shift set to 0."""
    clear = {"answer": "clear", "cause": "", "reason": "", "missed_at_most": 20, "shift": 0, "low": -0.3, "high": 0.3}
    return [replace(own, answers=own.answers.assign(**clear)) for own in hospitals]


def edited(hospital, key, table="answers", **values):
    frame = getattr(hospital, table).copy()
    if "shift" in values:
        values |= {"low": values["shift"] - 0.3, "high": values["shift"] + 0.3}
    for name, value in values.items():
        frame[name] = frame[name].mask((frame.attribute == key[0]) & (frame.group == key[1]), value)
    return replace(hospital, **{table: frame})


def shifted(hospitals, shifts):
    for key, shift in shifts.items():
        hospitals = [edited(own, key, shift=shift) for own in hospitals]
    return hospitals


def findings(pooled):
    return {key: (own.answer, own.direction) for key, own in pooled.answers.items() if own.is_finding}


def test_the_meta_analysis_equals_statsmodels():
    values, variances = np.array([0.1, 0.9, 0.4, -0.3, 0.6]), np.array([0.04, 0.09, 0.02, 0.06, 0.05])
    theirs = combine_effects(values, variances, method_re="dl")
    mean, spread = weighted_mean(values, variances), Heterogeneity.of(values, variances)
    assert (mean.value, mean.error) == pytest.approx((theirs.mean_effect_fe, theirs.sd_eff_w_fe))
    assert (spread.i_squared, spread.tau**2) == pytest.approx((theirs.i2, theirs.tau2))
    assert spread.p == pytest.approx(theirs.test_homogeneity().pvalue)


def test_unrounded_editions_pool_as_statsmodels_does(hospitals):
    exact = [replace(own, manifest=replace(own.manifest, edition="open")) for own in hospitals]
    rows = pd.concat([own.answers for own in exact]).query("group == 'Black'")
    theirs = combine_effects(rows["shift"].to_numpy(), ((rows.high - rows.low).to_numpy() / (2 * Z90)) ** 2)
    shift = pool(exact).answers[BLACK].evidence.shift
    assert (shift.value, shift.error) == pytest.approx((theirs.mean_effect_fe, theirs.sd_eff_w_fe))


def test_a_variance_from_rounded_limits_covers_the_rounding_and_is_nearer_than_the_plain_one():
    error, step = 0.18, 0.115
    truth = np.random.default_rng(0).normal(2, 1, 2000)
    value, low, high = Rounder("0123456789abcdef").interval(
        truth, truth - Z90 * error, truth + Z90 * error, shown=True, step=step
    )
    needed = error**2 + np.var(value - truth)
    assert needed < variance_from_limits(low, high, Z90, step).mean() < np.mean(((high - low) / (2 * Z90)) ** 2) * 0.8


def test_joint_shifts_are_those_of_a_regression_on_both_groups():
    random = np.random.default_rng(0)
    first = random.random(20_000) < 0.2
    groups = np.array([first, random.random(20_000) < np.where(first, 0.6, 0.2)], dtype=float)
    outcome = 0.5 * first + random.normal(size=20_000)
    alone = [sm.OLS(outcome, sm.add_constant(group)).fit() for group in groups]
    both = sm.OLS(outcome, sm.add_constant(groups.T)).fit()
    ours = joint_shifts([wald(fit.params[1], fit.bse[1] ** 2) for fit in alone], groups @ groups.T / 20_000)
    assert [term.value for term in ours] == pytest.approx(both.params[1:])
    assert [term.error for term in ours] == pytest.approx(both.bse[1:], rel=0.03)


@pytest.mark.parametrize("key", [BLACK, WHITE, ASIAN])
def test_a_pooled_shift_is_that_of_the_joined_rows(pooled, tables, key):
    joined = pd.concat(tables, ignore_index=True)
    terms = np.column_stack([joined.race == key[1], logit(joined.score), np.ones(len(joined))]).astype(float)
    fit, shift = sm.Logit(joined.event.to_numpy(), terms).fit(disp=0), pooled.answers[key].evidence.shift
    assert shift.value == pytest.approx(fit.params[0], abs=0.75 * fit.bse[0])
    assert fit.bse[0] < shift.error < 1.3 * fit.bse[0]


def test_pooled_metrics_are_those_of_the_joined_rows(pooled, tables):
    joined = pd.concat(table.assign(flag=table.score > table.score.quantile(0.8)) for table in tables)
    for key, rows in ((ALL, joined), (WHITE, joined[joined.race == "White"])):
        expected = {
            "auroc": roc_auc_score(rows.event, rows.score),
            "prevalence": rows.event.mean(),
            "sensitivity": rows.flag[rows.event == 1].mean(),
            "ppv": rows.event[rows.flag].mean(),
            "brier": ((rows.event - rows.score) ** 2).mean(),
            "observed_to_expected": rows.event.sum() / rows.score.sum(),
        }
        assert {name: pooled.metrics[key][name].estimate for name in expected} == pytest.approx(expected, abs=0.01)


def test_one_groups_fault_is_no_finding_about_the_others(pooled):
    assert findings(pooled) == {BLACK: ("problem", "too_low")}
    assert pooled.answers[WHITE].evidence.shift.p < 0.001
    assert pooled.answers[WHITE].reason == "told_elsewhere"


@pytest.mark.parametrize(
    ("shifts", "found"),
    [
        ({FEMALE: 0.5, MALE: -0.5, ALL: 0.25}, {FEMALE: ("problem", "too_low")}),
        ({FEMALE: 0.5, MALE: -0.5, ALL: -0.25}, {MALE: ("problem", "too_high")}),
        ({BLACK: 0.5, ("race", "Hispanic"): 0.5, WHITE: -0.5, ALL: 0.2}, {BLACK, ("race", "Hispanic")}),
    ],
)
def test_the_fault_lies_with_the_side_whose_risks_are_off(sound, shifts, found):
    ours = findings(pool(shifted(sound, shifts)))
    assert (ours if isinstance(found, dict) else set(ours)) == found


def test_clear_needs_equivalence_and_every_hospital(sound):
    assert pool(sound).answers[BLACK].answer == "clear"
    wide = [edited(own, BLACK, low=-1.5, high=1.5) for own in sound]
    assert pool(wide).answers[BLACK].reason == "wide_interval"
    lacking = pool([edited(sound[0], BLACK, shift=math.nan), *sound[1:]])
    assert lacking.answers[BLACK].reason == "hospitals_missing"
    assert lacking.answer_table().set_index("group").missing["Black"] == "A"
    withheld = pool([edited(sound[0], BLACK, answer="withheld"), *sound[1:]])
    assert withheld.answers[BLACK].answer == "unknown"


def test_a_clear_average_hides_neither_a_hospitals_problem_nor_their_differences(sound):
    own = pool([edited(sound[0], BLACK, answer="problem"), *sound[1:]]).answer_table().set_index("group").loc["Black"]
    assert own[["answer", "reason", "own_findings"]].tolist() == ["unknown", "told_by_hospital", "A"]
    opposed = [edited(own, BLACK, shift=0.5 * (-1) ** place) for place, own in enumerate(sound)]
    assert pool(opposed).answers[BLACK].reason == "hospitals_differ"


def with_figure(hospital, key, metric, value, half):
    metrics = hospital.metrics.copy()
    rows = (metrics.metric == metric) & (metrics.attribute == key[0]) & (metrics.group == key[1])
    metrics.loc[rows, ["estimate", "low", "high"]] = value, value - half, value + half
    return replace(hospital, metrics=metrics)


def test_one_hospitals_wrong_slope_is_not_told_as_everyones(sound):
    for slopes, extent, at in (((0.2, 1), "local", ["A"]), ((0.6, 0.6), "shared", [])):
        two = [
            with_figure(own, ALL, "calibration_slope", slope, 0.1) for own, slope in zip(sound, slopes, strict=False)
        ]
        own = pool(two).answers[ALL]
        assert (own.direction, own.extent, own.found_at) == ("too_spread", extent, at)


@pytest.mark.parametrize(
    ("shifts", "told"),
    [
        ([0.5] * 6, ("problem", "shared", [], None)),
        ([0, 1.8, 0, 0, 0, 0], ("problem", "local", ["B"], None)),
        ([0, 1.2, 0, 0, 1.2, 0], ("problem", "local", ["B", "E"], None)),
        ([0.4, 1.8, 0.4, 0.4, 0.4, 0.4], ("problem", "uneven", ["B"], None)),
        ([-0.1, 0.9, -0.1, -0.1, -0.1, -0.1], ("unknown", None, [], "B")),
    ],
)
def test_a_fault_is_told_where_it_is(sound, shifts, told):
    own = pool([edited(one, BLACK, shift=shift) for one, shift in zip(sound, shifts, strict=True)]).answers[BLACK]
    assert (own.answer, own.extent, own.found_at, own.apart) == told


def test_no_group_is_cleared_by_an_average_where_one_hospitals_scores_rank_nobody(sound):
    broken = edited(with_figure(sound[2], ALL, "auroc", 0.5, 0.04), ALL, answer="problem")
    answers = pool([*sound[:2], broken, *sound[3:]]).answers
    assert (answers[ALL].direction, answers[ALL].extent, answers[ALL].found_at) == ("near_chance", "local", ["C"])
    assert (answers[BLACK].answer, answers[BLACK].found_at) == ("unknown", ["C"])


def test_a_small_group_that_is_ranked_at_random_is_found_only_together():
    random = np.random.default_rng(0)
    scenario = Scenario("", group="Asian", shuffled=True)
    pooled = pool([published(name, scenario.draw(random)) for name in "ABCDEF"])
    assert findings(pooled) in ({ASIAN: ("problem", "near_chance")}, {ASIAN: ("problem", "worse")})
    assert (pooled.answers[ASIAN].extent, pooled.answers[ASIAN].evidence.own_findings) == ("shared", [])


def test_a_lower_auroc_with_a_sound_slope_is_no_fault(sound):
    alike = [
        with_figure(with_figure(own, BLACK, "auroc", 0.65, 0.06), BLACK, "calibration_slope", 1, 0.3) for own in sound
    ]
    assert not findings(pool(alike))


def test_a_riskier_group_is_only_watched_if_the_score_has_few_values():
    random = np.random.default_rng(0)
    tables = [Simulated(riskier={"Black": 1.5})(3000, random) for _ in range(3)]
    model = {MODEL: {"outcome": "event", "scores": "score", "scale": "rank", "flag": {"threshold": 1}}}
    hospitals = [
        published(name, table.assign(score=(table.risk > 0.35) * 1.0), models=model)
        for name, table in zip("ABC", tables, strict=True)
    ]
    pooled = pool(hospitals)
    assert pooled.answers[BLACK].evidence.shift.value > pooled.margin
    assert findings(pooled) == {BLACK: ("watch", "too_low")}
    assert pooled.answers[BLACK].reason == "coarse_scores"


def test_one_hospitals_figure_is_not_narrowed_by_pooling(hospitals):
    hospitals = shifted(hospitals, {BLACK: 0.9})
    pooled = pool(
        [
            hospitals[0],
            replace(
                hospitals[1],
                answers=hospitals[1].answers.replace({"group": {"Black": "B"}}),
                metrics=hospitals[1].metrics.replace({"group": {"Black": "B"}}),
            ),
        ]
    )
    row, area = hospitals[0].group_answers[BLACK], hospitals[0].figures[BLACK]["auroc"]
    assert (pooled.answers[BLACK].extent, pooled.answers[BLACK].found_at) == ("rests_on_one", ["A"])
    assert pooled.answers[BLACK].evidence.limits == (row.low, row.high)
    assert (pooled.metrics[BLACK]["auroc"].low, pooled.metrics[BLACK]["auroc"].high) == (area.low, area.high)


def test_a_fault_that_a_hospitals_data_could_cause_is_only_watched(hospitals):
    own = pool([edited(hospitals[0], BLACK, cause="data"), *hospitals[1:]]).answers[BLACK]
    assert (own.answer, own.cause) == ("watch", "data")


def counted(template, name, shift, random):
    """A hospital's few figures for a group of 15%, worked out here, since so many audits would take minutes."""
    inside, level = random.random(1300) < 0.15, random.normal(-3.25, 1.1, 1300)
    event, score = random.random(1300) < expit(level), level - shift * inside
    fit = sm.Logit(event * 1.0, np.column_stack([inside, score, np.ones(1300)])).fit(disp=0)
    is_shown, flagged = event[inside].sum() >= 13 + random.integers(2), score > np.quantile(score, 0.8)
    figures = [
        (*ALL, "prevalence", event.mean(), 1300, event.sum()),
        (*ALL, "auroc", 0.77, 1300, event.sum()),
        (*ALL, "flag_rate", 0.2, 1300, event.sum()),
        (*BLACK, "flag_rate", flagged[inside].mean(), inside.sum(), event[inside].sum() if is_shown else math.nan),
    ]
    low, high = fit.conf_int(0.1)[0]
    answer = {"shift": fit.params[0], "low": low, "high": high, "observed": event[inside].mean()} if is_shown else {}
    answer |= {"model": MODEL, "attribute": "race", "group": "Black", "answer": "unknown", "n": inside.sum()}
    metrics = pd.DataFrame(figures, columns=["attribute", "group", "metric", "estimate", "n", "events"])
    return replace(template, organisation=name, answers=pd.DataFrame([answer]), metrics=metrics.assign(model=MODEL))


@pytest.mark.parametrize("shift", [0, 0.5])
def test_hidden_counts_do_not_bias_a_small_groups_shift(hospitals, shift):
    """Only the hospitals where a group's cases happen to be many can publish its shift."""
    random = np.random.default_rng(0)
    own = group_evidence([counted(hospitals[0], str(number), shift, random) for number in range(150)], BLACK)
    assert np.mean([row.interval[0] for row in own.hospitals if not row.absence]) > shift + 0.15
    assert own.shift.value == pytest.approx(shift, abs=0.075)


def test_a_group_is_not_cleared_nor_its_rates_pooled_where_hospitals_hide_its_few_cases():
    random = np.random.default_rng(0)
    pooled = pool([published(name, Scenario("", mean=-3.25).draw(random)) for name in "ABCD"])
    own = pooled.answers[BLACK]
    assert {row.absence for row in own.evidence.hospitals} == {None, Absence.FEW_CASES}
    assert (own.answer, own.reason, len(own.evidence.estimates)) == ("unknown", "hidden_figures", 4)
    assert "prevalence" not in pooled.metrics[BLACK]


def with_settings(hospital, settings):
    record = replace(hospital.manifest.provenance, settings=hospital.manifest.provenance.settings | settings)
    return replace(hospital, manifest=Manifest("public", record, {}))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda own: replace(own, models=own.models.assign(outcome="died")), "its outcome is `event` at `A`"),
        (lambda own: with_settings(own, {"outcomes.event.within_hours": "6"}), "`event` with within_hours = `6`"),
        (lambda own: replace(own, models=own.models.assign(flag_top=0.1)), "the highest 10% at `B`"),
        (lambda own: replace(own, models=own.models.assign(flag_top=math.nan)), "its flag rule is"),
        (lambda own: replace(own, models=own.models.assign(probabilities=False)), "but ranks at `B`"),
        (lambda own: with_settings(own, {"materiality.ratio": "much"}), "unreadable `materiality`"),
    ],
)
def test_unlike_audits_are_refused(hospitals, change, message):
    with pytest.raises(InputError, match=message):
        pool([hospitals[0], change(hospitals[1])])


def test_the_same_patients_under_another_name_are_refused(hospitals, tables):
    with pytest.raises(InputError, match="are the same audit"):
        pool([hospitals[0], published("Again", tables[0], title="Another title")])


def test_figures_that_no_audit_writes_count_as_absent(hospitals):
    absurd = edited(hospitals[0], BLACK, low=math.inf, high=-1e300, n=-5)
    absurd = replace(absurd, metrics=absurd.metrics.assign(low=7.0, high=0.0, n=0.0))
    assert pool([absurd, *hospitals[1:]]).answers[BLACK].evidence.missing[0].organisation == "A"


def test_a_swapped_outcome_and_old_patients_are_pointed_out(tables, tmp_path):
    for name, table, year in (("North", tables[0], 2022), ("South", tables[1].assign(event=1 - tables[1].event), 2024)):
        study = study_of(table) | {"organisation": name, "data": {"time": "day"}}
        generator.audit(study, data=table.assign(day=pd.Timestamp(year, 1, 1)), jobs=1).write(tmp_path / name)
    result = generator.combine([tmp_path / "North", tmp_path / "South"], tmp_path / "register")
    text = Markup((result.folder / "index.html").read_text("utf-8")).striptags()
    assert "% at South, so check that they define it alike." in text
    assert "The patients at North are from over a year before the newest." in text
    assert "At South, the model ranks patients backwards. The other hospital does not show it." in text


def test_a_register_pools_what_it_can_and_says_what_it_cannot(tables, tmp_path):
    names = ["<i>North</i>", "South", "West"]
    for place, (name, table) in enumerate(zip(names, tables, strict=False)):
        table = table.assign(rank=100 * expit(logit(table.score) / 2))
        study = study_of(table) | {"organisation": name}
        study["models"]["unlike"] = {"outcome": "event", "scores": "risk", "flag": {"top": 0.1 + place / 10}}
        study["models"]["ranks"] = study["models"][MODEL] | {"scores": "rank", "scale": "rank"}
        renamed = table.replace({"race": {"Hispanic": "Latino"}}) if name == "West" else table
        generator.audit(study, data=renamed, jobs=1).write(tmp_path / str(place))
    result = generator.combine([tmp_path / str(place) for place in range(3)], tmp_path / "register")

    answers = pd.read_csv(result.folder / "data/answers.csv").query("organisation == 'pooled'")
    found = answers[answers.answer.isin(["problem", "watch"])]
    assert set(zip(found.model, found.group, strict=True)) == {(MODEL, "Black"), ("ranks", "Black")}
    assert set(result.tables["metrics"].query("organisation == 'pooled'").model) == {MODEL, "ranks"}
    assert "With the hospitals pooled, two models have a problem." in result.summary
    assert any("Cannot pool the model `unlike`: its flag rule" in note for note in result.notes)

    pages = {path.stem: path.read_text("utf-8") for path in (result.folder / "pooled").iterdir()}
    assert not any("<i>" in page or "nan" in Markup(page).striptags().split() for page in pages.values())
    assert "These audits cannot be pooled." in pages["unlike"]
    text = Markup(pages[MODEL]).striptags()
    assert "Across three hospitals, the model scores Black patients too low." in text
    assert "Latino (Race) is named at West, but not at <i>North</i> and South." in text
    assert f"×{math.exp(found.set_index('model')['shift'][MODEL]):.2f}" in text
    assert text.count("Calibration slope with 95% interval") == text.count("AUROC with 95% interval") > 5
    assert "Only one hospital gives a figure" in text
    assert f'href="pooled/{MODEL}.html"' in (result.folder / "index.html").read_text("utf-8")
