"""Every title and every sentence of figures, in both directions, so that a reversed one fails."""

import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from markupsafe import Markup
from scipy.special import expit, logit

from benchmarks.planted_cohorts import Planted, SharedError, Shift, Simulated, Spoilt, lost_to_follow_up
from generator.conclusions.scopes import BLANK
from generator.conclusions.titles import titles
from generator.core.conclusions import Kind
from generator.core.metrics import COMPARED
from generator.disclosure import editions
from generator.pages.catalogue import site_of
from generator.pages.templating import make_environment
from generator.pages.verdicts import Verdicts
from generator.resources import TEMPLATES
from generator.study.loading import load_study
from generator.words.vocabulary import Vocabulary
from tests.cohorts import FEATURES, patients, study
from tests.conclusions.planting import answers, audit

BLACK, EAST = {"attribute": "race", "group": "Black"}, {"attribute": "ward", "group": "East"}
GAP = BLACK | {"against": "White", "cause": "unknown", "severity": "watch"}
SINCE, ENDED = {"period": "2025Q2"}, {"period": "2025-02", "until": "2025-04"}
AMONG = "among Black patients than among White patients"
REVERSED = "among White patients than among Black patients"
TITLES = [
    ("miscalibrated", "too_low", {}, "The model underestimates risk overall"),
    ("miscalibrated", "too_high", {}, "The model overestimates risk overall"),
    ("miscalibrated", "too_low", BLACK, "The model underestimates risk for Black patients, compared with others"),
    ("miscalibrated", "too_high", EAST, "The model overestimates risk for patients at East, compared with others"),
    ("miscalibrated", "too_high", {"severity": "watch"}, "The model somewhat overestimates risk overall"),
    *(
        ("miscalibrated", way, GAP, f"The model may {word} risk for Black patients, compared with others")
        for way, word in (("too_low", "underestimate"), ("too_high", "overestimate"))
    ),
    ("miscalibrated", "too_spread", {}, "The model overstates the differences in risk between patients"),
    ("miscalibrated", "too_narrow", BLACK, "The model understates the differences in risk among Black patients"),
    (
        "miscalibrated",
        "too_low",
        {"cause": "data", "severity": "watch"},
        "The problem in the data may make it look as if the model underestimates risk overall",
    ),
    ("poor_ranking", "worse", BLACK, "The model ranks Black patients less well than others"),
    ("poor_ranking", "near_chance", EAST, "The model ranks patients at East little or no better than chance"),
    ("poor_ranking", "backwards", {}, "The score runs backwards overall"),
    ("unequal_errors", "higher", GAP | {"subject": "sensitivity"}, f"The model misses more cases {REVERSED}"),
    ("unequal_errors", "lower", GAP | {"subject": "sensitivity"}, f"The model misses more cases {AMONG}"),
    ("unequal_errors", "higher", GAP | {"subject": "false_positive_rate"}, f"False alarms are more common {AMONG}"),
    ("unequal_errors", "lower", GAP | {"subject": "false_positive_rate"}, f"False alarms are more common {REVERSED}"),
    ("unequal_errors", "higher", GAP | {"subject": "ppv"}, f"A flag is right less often {REVERSED}"),
    ("unequal_errors", "lower", GAP | {"subject": "ppv"}, f"A flag is right less often {AMONG}"),
    ("unequal_errors", "higher", GAP | {"subject": "auroc"}, f"The model ranks less well {REVERSED}"),
    ("unequal_errors", "lower", GAP | {"subject": "auroc"}, f"The model ranks less well {AMONG}"),
    *(
        (
            "unequal_errors",
            way,
            GAP | {"subject": "observed_to_expected"},
            f"There are {word} cases for each one predicted {AMONG}",
        )
        for way, word in (("higher", "more"), ("lower", "fewer"))
    ),
    ("unequal_errors", "lower", GAP | {"cause": "risk"}, "Error rates differ by race, in line with risk"),
    *(
        (
            "hidden_group",
            way,
            {"attribute": "", "group": "", "source": 1},
            f"The model {word} risk for patients aged 70 or more, compared with others",
        )
        for way, word in (("too_low", "underestimates"), ("too_high", "overestimates"))
    ),
    ("worsened", "too_low", SINCE, "The model has underestimated risk since 2025 Q2"),
    (
        "worsened",
        "too_high",
        ENDED | EAST,
        "The model overestimated risk for patients at East from Feb 2025 to Apr 2025",
    ),
    ("worsened", "worse", SINCE, "The model has ranked patients less well since 2025 Q2"),
    (
        "worsened",
        "lower",
        SINCE | BLACK | {"subject": "sensitivity_gap"},
        "The gap in sensitivity has been wider for Black patients since 2025 Q2",
    ),
    ("input_shift", "higher", SINCE | {"subject": "lab"}, "Lab has shifted since 2025 Q2"),
    ("input_shift", "lower", SINCE | {"subject": "flag_rate"}, "Flag rate has shifted since 2025 Q2"),
    ("reliance", "higher", BLACK, "Race itself raises the scores of Black patients"),
    ("reliance", "lower", BLACK, "Race itself lowers the scores of Black patients"),
    ("reliance", "proxy", BLACK, "Race is not an input, but the inputs reveal it"),
    ("label_choice", "lower", BLACK, "The model enrols fewer Black patients than the Need model does"),
    (
        "unequal_care",
        "lower",
        BLACK | {"against": "White", "cause": "care"},
        "After a flag, Black patients get care less often than White patients",
    ),
    (
        "data_problem",
        "few_untreated",
        {},
        "Nearly all flagged patients were treated, so the model cannot be fully judged",
    ),
    ("late_warning", "lower", BLACK, "The model warns later for Black patients than for others"),
    ("sparse_charts", "yes", {}, "The model takes sparse charting for low risk"),
    ("sparse_charts", "understates", {}, "Sparsely observed patients are scored too low"),
    ("sparse_charts", "leans", {}, "Scores fall when a patient is observed less often"),
    ("data_problem", "unknown_outcomes", BLACK, "Outcomes are unknown more often for Black patients"),
    ("data_problem", "unknown_outcomes", {}, "Many outcomes are unknown"),
    ("data_problem", "immature_outcomes", {}, "The most recent outcomes are incomplete"),
    ("data_problem", "flag_changes_outcomes", BLACK, "The flag may be changing outcomes for Black patients"),
    ("data_problem", "missing_scores", BLACK, "Scores are missing more often for Black patients"),
    ("data_problem", "missing_scores", {}, "Many patients have no score"),
    (
        "data_problem",
        "unknown_outcomes",
        BLACK | {"subject": "nearly_all"},
        "Few or no Black patients have a known outcome",
    ),
    ("data_problem", "no_cases", EAST, "Hardly any case is recorded for patients at East"),
    ("data_problem", "leak_by_values", {"subject": "lab"}, "“Lab” gives the outcome away"),
    ("data_problem", "flags_nobody", {}, "The model flags nobody"),
    ("data_problem", "flags_everybody", {}, "The model flags everybody"),
]


@pytest.fixture(scope="module")
def settings():
    model = {"outcome": "event", "scores": "score", "features": FEATURES}
    sections = {"models": {"need": model, "m": model}, "label_choice": {"models": ["need", "m"], "need": "lab"}}
    return load_study(study(data={"site": "ward"}, **sections), table=patients(100))


@pytest.fixture(scope="module")
def say(settings):
    environment = make_environment(Vocabulary(settings), TEMPLATES, site=SimpleNamespace(references={"race": "White"}))
    return environment.get_template("sentences/findings.html").module


@pytest.mark.parametrize(("kind", "direction", "details", "title"), TITLES)
def test_a_conclusion_has_its_title(settings, kind, direction, details, title):
    row = BLANK | {"model": "m", "attribute": "all", "group": "all", "cause": "model", "severity": "problem"}
    row |= {"kind": kind, "direction": direction} | details
    condition = {"model": "m", "slice": 1, "column": "age", "test": "range", "low": 70, "high": np.nan}
    assert titles(pd.DataFrame([row]), settings, pd.DataFrame([condition]))[1].item() == title


def test_every_kind_and_every_compared_measure_has_a_title_under_test():
    assert {kind for kind, *_ in TITLES} == set(Kind)
    assert {(own.get("subject"), way) for _, way, own, _ in TITLES} >= {
        (m, w) for m in COMPARED for w in ("higher", "lower")
    }


@pytest.mark.parametrize(
    ("metric", "sentence"),
    [
        ("sensitivity", "Of 100 Black patients who had the outcome, the model flagged {}; of 100 White patients, {}."),
        (
            "false_positive_rate",
            "Of 100 Black patients who did not have the outcome, the model flagged {}; of 100 White patients, {}.",
        ),
        ("ppv", "Of 100 Black patients whom the model flagged, {} had the outcome; of 100 White patients, {}."),
        ("auroc", "Its AUROC is 0.{} for Black patients and 0.{} for White patients."),
        (
            "observed_to_expected",
            "For every 100 cases that the model predicted, "
            "there were {} among Black patients and {} among White patients.",
        ),
    ],
)
@pytest.mark.parametrize(("own", "other", "word"), [(55, 70, "lower"), (70, 55, "higher")])
def test_a_comparison_gives_each_side_its_own_figure(say, metric, sentence, own, other, word):
    figures = {"estimate": own / 100, "reference_estimate": other / 100, "gap": (own - other) / 100}
    names = {"first_attribute": "race", "first_group": "Black", "second_attribute": ""}
    row = SimpleNamespace(model="m", metric=metric, verdict="disparity", explained=False, **figures, **names)
    assert Markup(say.comparison(row, [])).striptags() == sentence.format(own, other)
    gaps = Verdicts(None, [row]).gaps(metric)
    assert Markup(say.measure_title(metric, gaps, None)).striptags().endswith(f": {word} for Black patients")


def first_finding(report):
    line = site_of(editions(report.tables)[0]).findings()[0]
    text = line.text.striptags()
    return text, [float(number) for number in re.findall(r"\d+(?:\.\d+)?", text)]


@pytest.mark.parametrize("by", [0.8, -0.8])
def test_a_shift_sets_the_groups_cases_against_those_of_others(by):
    report = audit(Planted(plant=Shift(by)), 20_000)
    text, (_, own, _, others, *lost) = first_finding(report)
    assert text.startswith("Of 100 Black patients, ")
    assert own == round(100 * answers(report).observed["Black"])
    assert logit(own / 100) - logit(others / 100) == pytest.approx(0.82 * by, abs=0.15)
    assert lost == ([pytest.approx(22, abs=3), pytest.approx(30, abs=3), 100] if by > 0 else [])


@pytest.mark.parametrize("ratio", [0.7, 1.4])
def test_an_overall_error_gives_the_predicted_cases_and_then_the_real_ones(ratio):
    text, (_, predicted, observed) = first_finding(audit(Planted(plant=SharedError(ratio))))
    assert re.fullmatch(r"For every 100 patients, it predicted \d+ cases; there were \d+\.", text)
    assert observed / predicted == pytest.approx(ratio, rel=0.1)


@pytest.mark.parametrize(("spread", "high", "low"), [(2, "high", "low"), (0.5, "low", "high")])
def test_risks_that_are_right_on_average_are_told_by_their_spread(spread, high, low):
    def right_on_average(table):
        level = logit(table.score)
        shifts = np.linspace(-1, 1, 81)
        errors = [abs(expit(level + shift).mean() - table.event.mean()) for shift in shifts]
        return table.assign(score=expit(level + shifts[np.argmin(errors)]))

    text, (slope, _) = first_finding(audit(Planted(plant=SharedError(spread=spread)), change=right_on_average))
    assert text.startswith(f"Its high risks are too {high}, and its low risks too {low}")
    assert slope == pytest.approx(1 / spread, rel=0.12)


@pytest.mark.parametrize(("factor", "word"), [(2.5, "less"), (0.4, "more")])
def test_a_groups_slope_is_told_in_its_direction(factor, word):
    def tilt(table):
        return table.assign(score=expit(-1.1 + (logit(table.risk) + 1.1) * np.where(table.race == "Black", factor, 1)))

    text, (slope,) = first_finding(audit(Planted(Simulated()), 20_000, change=tilt))
    assert text.startswith(f"Among Black patients, a high score means {word} risk than it does for others")
    assert slope == pytest.approx(1 / factor, rel=0.25)


def test_poor_ranking_gives_the_sites_auroc_and_then_everyones():
    text, (own, _, low, high, whole, _) = first_finding(audit(Planted(plant=Spoilt("shuffled", "site"), sites=True)))
    assert text.startswith("Its AUROC for patients at East is")
    assert low < 0.5 < high < whole
    assert low < own < high


def test_unknown_outcomes_give_the_groups_share_and_then_the_others():
    text, (own, _, others, _) = first_finding(audit(Planted(plant=lost_to_follow_up)))
    assert "of 100 Black patients, against" in text
    assert (own, others) == (pytest.approx(68, abs=4), pytest.approx(30, abs=3))


@pytest.mark.parametrize(("effect", "word"), [(0.1, "lower"), (-0.1, "raise")])
def test_reliance_says_which_way_the_reference_would_move_the_risk(say, effect, word):
    row = SimpleNamespace(**BLACK, effect=effect, share_reversed=0.2)
    assert f"recording Black patients as White would {word} their predicted risk by 10 points" in say.reliance_text(row)
    assert ("raises" in say.reliance_title(row)) == (effect > 0)


@pytest.mark.parametrize(
    ("attribute", "groups", "phrase"),
    [
        ("gender", ["Man", "Woman"], "male and female patients"),
        ("ward", ["A", "B", "Missing"], "patients whose ward is “A” or “B” and patients with no recorded ward"),
    ],
)
def test_several_groups_read_as_one_phrase(attribute, groups, phrase):
    words = Vocabulary(load_study(study(groups={attribute: {}}), table=patients(10)))
    assert words.several([SimpleNamespace(attribute=attribute, group=group) for group in groups]) == phrase
