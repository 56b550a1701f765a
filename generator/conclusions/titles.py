"""Each conclusion as one plain sentence, which every page, card and command repeats."""

from collections import Counter, defaultdict
from collections.abc import Hashable

import pandas as pd

from generator.audits.cautions import CautionKind
from generator.audits.slices import SliceCondition
from generator.core.conclusions import (
    CASES,
    HIGHEST_SCORES,
    NEARLY_ALL,
    SATURATED,
    Cause,
    Conclusion,
    Direction,
    Kind,
    Severity,
)
from generator.core.formats import lower_first, period_name
from generator.core.metrics import COMPARED, METRICS
from generator.core.tables import EVERYONE
from generator.dtypes import TEXT
from generator.study.schema import Study
from generator.words.slices import slice_patients
from generator.words.vocabulary import Vocabulary

MOST_GROUPS_IN_A_TITLE = 4
TITLE_COLUMNS = [
    *("model", "kind", "attribute", "group", "against", "period", "until"),
    *("direction", "cause", "severity", "subject", "source"),
]
ERRORS: dict[str, str] = {
    Direction.TOO_LOW: "The model underestimates risk {where}",
    Direction.TOO_HIGH: "The model overestimates risk {where}",
    Direction.TOO_SPREAD: "The model overstates the differences in risk {among}",
    Direction.TOO_NARROW: "The model understates the differences in risk {among}",
}
RANKINGS: dict[str, str] = {
    Direction.WORSE: "The model ranks {who} less well than others",
    Direction.NEAR_CHANCE: "The model ranks {who} little or no better than chance",
    Direction.BACKWARDS: "The score runs backwards {where}",
}
LOSSES: dict[str, tuple[str, str]] = {
    Direction.TOO_LOW: ("has underestimated", "underestimated"),
    Direction.TOO_HIGH: ("has overestimated", "overestimated"),
}
DATA_PROBLEMS: dict[str, str] = {
    Direction.IMMATURE_OUTCOMES: "The most recent outcomes are incomplete",
    Direction.FLAG_CHANGES_OUTCOMES: "The flag may be changing outcomes {where}",
    Direction.THIN_FOLLOW_UP: "Follow-up is too short to judge the model {where}",
    Direction.NO_CASES: "Hardly any case is recorded {where}",
    CautionKind.LEAK_BY_VALUES: "“{column}” gives the outcome away",
    CautionKind.LEAK_BY_MISSINGNESS: "“{column}” gives the outcome away",
    CautionKind.TOO_GOOD: "The score is too good to be true",
    CautionKind.FLAGS_NOBODY: "The model flags nobody",
    CautionKind.FLAGS_EVERYBODY: "The model flags everybody",
}
SPARSE_CHARTS = {
    "yes": "The model takes sparse charting for low risk",
    "understates": "Sparsely observed patients are scored too low",
    "leans": "Scores fall when a patient is observed less often",
}


def titles(table: pd.DataFrame, study: Study, slice_conditions: pd.DataFrame | None) -> tuple[pd.Series, pd.Series]:
    """Returns each row's `finding` and `title`. Groups of one attribute with the same conclusion share both."""
    rows, alike, findings = Conclusion.read(table), Counter[Hashable](), defaultdict(list)
    for place, row in enumerate(rows):
        key = _title_key(row)
        # A title on differences in risk names no group, so it may stand for any number.
        batch = 0 if row.cause == Cause.RISK else alike[key] // MOST_GROUPS_IN_A_TITLE
        findings[key, batch].append(place)
        alike[key] += 1
    conditions = [] if slice_conditions is None else SliceCondition.read(slice_conditions)
    words, numbers, texts = Vocabulary(study), [0] * len(rows), [""] * len(rows)
    for number, places in enumerate(findings.values(), start=1):
        title = _title([rows[place] for place in places], words, conditions)
        for place in places:
            numbers[place], texts[place] = number, title
    return pd.Series(numbers, table.index, int), pd.Series(texts, table.index, TEXT)


def _title_key(row: Conclusion) -> Hashable:
    """Returns what conclusions must have in common to share one title."""
    if row.cause == Cause.RISK:
        return row.model, row.cause, row.attribute
    return (
        row.model,
        row.kind,
        row.attribute,
        row.direction,
        row.cause,
        row.severity,
        row.subject,
        row.source,
        row.against,
    )


def _title(rows: list[Conclusion], words: Vocabulary, conditions: list[SliceCondition]) -> str:
    row, study = rows[0], words.study
    own_conditions = [own for own in conditions if (own.model, own.slice) == (row.model, row.source)]
    who = slice_patients(study, own_conditions) if row.kind == Kind.HIDDEN_GROUP else words.several(rows)
    is_everyone = row.attribute == EVERYONE
    parts = {
        "who": who,
        "where": "overall" if is_everyone else f"for {who}",
        "among": "between patients" if is_everyone else f"among {who}",
        "column": study.column_label(row.subject),
    }
    title = _statement(row, words, parts)
    if row.cause == Cause.DATA and row.kind != Kind.DATA_PROBLEM:
        return f"The problem in the data may make it look as if {title[0].lower()}{title[1:]}"
    return title


def _statement(row: Conclusion, words: Vocabulary, parts: dict[str, str]) -> str:
    who, is_everyone, up = parts["who"], row.attribute == EVERYONE, row.direction == Direction.HIGHER
    match row.kind:
        case Kind.MISCALIBRATED | Kind.HIDDEN_GROUP:
            is_shift = row.direction in LOSSES
            is_watched = row.kind == Kind.MISCALIBRATED and row.severity == Severity.WATCH
            title = ERRORS[row.direction]
            if is_watched and row.cause == Cause.MODEL:
                title = title.replace("The model", "The model somewhat")
            elif row.cause == Cause.UNKNOWN:
                title = title.replace("The model", "The model may").replace("estimates", "estimate")
            return title.format(**parts) + (", compared with others" if is_shift and not is_everyone else "")
        case Kind.POOR_RANKING:
            return RANKINGS[row.direction].format(**parts)
        case Kind.UNEQUAL_ERRORS if row.cause == Cause.RISK:
            return f"Error rates differ by {lower_first(words.attribute(row.attribute))}, in line with risk"
        case Kind.UNEQUAL_ERRORS:
            compared, others = COMPARED[row.subject], words.patients(row.attribute, row.against)
            gap, opposite = (compared.higher, compared.lower) if up else (compared.lower, compared.higher)
            return f"{gap} among {who} than among {others}" if gap else f"{opposite} among {others} than among {who}"
        case Kind.WORSENED | Kind.INPUT_SHIFT:
            return _change(row, words, "" if is_everyone else f" for {who}")
        case Kind.LABEL_CHOICE:
            assert words.study.label_choice is not None
            return f"The model enrols fewer {who} than the {words.model(words.study.label_choice.models[0])} model does"
        case Kind.RELIANCE if row.direction == Direction.PROXY:
            return f"{words.attribute(row.attribute)} is not an input, but the inputs reveal it"
        case Kind.RELIANCE:
            return f"{words.attribute(row.attribute)} itself {'raises' if up else 'lowers'} the scores of {who}"
        case Kind.UNEQUAL_CARE:
            return f"After a flag, {who} get care less often than {words.patients(row.attribute, row.against)}"
        case Kind.DATA_PROBLEM if row.direction in SATURATED:
            return _saturated(row, who)
        case Kind.LATE_WARNING if row.cause == Cause.MODEL:
            return f"The model warns later for {who} than for others"
        case Kind.LATE_WARNING:
            return f"Warnings come closer to the event for {who} than for others"
        case Kind.SPARSE_CHARTS:
            return SPARSE_CHARTS[row.direction]
    if row.direction in (Direction.UNKNOWN_OUTCOMES, Direction.MISSING_SCORES):
        return _blanks(row, who)
    return DATA_PROBLEMS[row.direction].format(**parts)


def _blanks(row: Conclusion, who: str) -> str:
    of_scores = row.direction == Direction.MISSING_SCORES
    if row.subject == NEARLY_ALL:
        return f"Few or no {who} have a {'score' if of_scores else 'known outcome'}"
    if row.attribute != EVERYONE:
        return f"{'Scores are missing' if of_scores else 'Outcomes are unknown'} more often for {who}"
    if of_scores:
        return f"Many {'cases' if row.subject == CASES else 'patients'} have no score"
    return "Many outcomes are unknown"


def _saturated(row: Conclusion, who: str) -> str:
    if row.subject == HIGHEST_SCORES:
        return "Nearly all patients at the highest risk were treated, so the model cannot be fully judged"
    if row.subject:
        return (
            f"Nearly all patients flagged since {period_name(row.subject)} were treated, so that time cannot be judged"
        )
    if row.attribute == EVERYONE:
        return "Nearly all flagged patients were treated, so the model cannot be fully judged"
    return f"Nearly all {who} were treated once flagged, so the model cannot be cleared for them"


def _change(row: Conclusion, words: Vocabulary, where: str) -> str:
    first, last, ended = period_name(row.period), period_name(row.until), bool(row.until)
    when = f"since {first}" if not ended else f"in {first}" if first == last else f"from {first} to {last}"
    if row.direction in LOSSES:
        return f"The model {LOSSES[row.direction][ended]} risk{where} {when}"
    if row.direction == Direction.WORSE:
        return f"The model {'ranked' if ended else 'has ranked'} patients less well{where} {when}"
    if row.kind == Kind.WORSENED:
        measure = lower_first(METRICS[row.subject.removesuffix("_gap")].label)
        return f"The gap in {measure} {'was' if ended else 'has been'} wider{where} {when}"
    is_input = any(row.subject in model.features for model in words.study.models.values())
    figure = words.study.column_label(row.subject) if is_input else words.tracked(row.subject)
    return f"{figure} has shifted{where} {when}"
