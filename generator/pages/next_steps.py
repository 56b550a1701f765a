"""The next step for each conclusion: the remedy measured to work best, or else a plain step for its kind and cause."""

from enum import StrEnum, auto

from markupsafe import Markup

from generator.audits.remedies.tables import RULES_BY_GROUP
from generator.core import formats
from generator.core.conclusions import SATURATED, Cause, Conclusion, Direction, Kind, Severity
from generator.core.tables import EVERYONE
from generator.pages.remedy_results import Change, Results, advice_for
from generator.pages.site import NextStep, Site


class Step(StrEnum):
    """A step follows the cause of a conclusion. Only a fault of the model's is a reason to change the model."""

    MEND_DATA = auto()
    SETTLE_DATA_FIRST = auto()
    ACCEPT_OR_NOT = auto()
    ASK_ABOUT_INPUTS = auto()
    ASK_WHAT_CHANGED = auto()
    FIND_CAUSE = auto()
    AGREE_LABEL = auto()
    RECALIBRATE = auto()
    CHECK_SITE = auto()
    KEEP_WATCHING = auto()
    STOP_USING = auto()
    DECIDE_ON_ATTRIBUTE = auto()
    CHECK_PROXIES = auto()
    MIND_SPARSE_CHARTS = auto()
    DISTRUST_RECENT_SCORES = auto()
    REVIEW_RECORDS = auto()
    REVIEW_LATE_CASES = auto()


WITHOUT_A_CAUSE = {
    Kind.LATE_WARNING: Step.REVIEW_LATE_CASES,
    Kind.INPUT_SHIFT: Step.ASK_ABOUT_INPUTS,
    Kind.WORSENED: Step.ASK_WHAT_CHANGED,
    Kind.LABEL_CHOICE: Step.AGREE_LABEL,
}
FOR_A_FAULT = {
    Kind.LATE_WARNING: Step.REVIEW_LATE_CASES,
    Kind.LABEL_CHOICE: Step.AGREE_LABEL,
    Kind.SPARSE_CHARTS: Step.MIND_SPARSE_CHARTS,
    Kind.WORSENED: Step.DISTRUST_RECENT_SCORES,
}


def next_step(site: Site, conclusion: Conclusion) -> NextStep:
    """A step names everyone who would lose by it, and leaves their figures to the page of remedies."""
    if conclusion.kind == Kind.UNEQUAL_CARE or conclusion.direction in SATURATED:
        return NextStep(site.sentences("care").step(conclusion), "")
    say, advice = site.sentences("steps"), advice_for(site, conclusion)
    text, path = say.plain(_plain_step(site, conclusion), conclusion), ""
    if advice:
        results = Results.of(site, advice)
        path = results.path
        if advice.remedy:
            losses = results.losses(advice.remedy)
            names = [_named(site, own) for own in (losses.fewer_cases, losses.perhaps, losses.fewer_flags)]
            if advice.kind == Kind.RELIANCE:
                text += " " + say.retraining(losses, *names)
            else:
                row = results.listed[advice.remedy]
                may_be_unlawful = row.remedy in RULES_BY_GROUP and row.by != site.study.data.site
                text = say.remedy(row, may_be_unlawful, losses, *names)
        elif results.tried and advice.kind != Kind.RELIANCE:
            text = say.none_worked() + " " + text
    return NextStep(Markup(" ".join(text.split())), path, conclusion.setting)


def _plain_step(site: Site, row: Conclusion) -> Step:
    if row.kind == Kind.DATA_PROBLEM:
        return Step.MEND_DATA
    if row.cause == Cause.DATA:
        return Step.SETTLE_DATA_FIRST
    if row.cause == Cause.RISK:
        return Step.ACCEPT_OR_NOT
    if row.cause != Cause.MODEL:
        return WITHOUT_A_CAUSE.get(row.kind, Step.FIND_CAUSE)
    if row.kind in (Kind.MISCALIBRATED, Kind.POOR_RANKING):
        if row.attribute == EVERYONE:
            return Step.RECALIBRATE if row.kind == Kind.MISCALIBRATED else Step.STOP_USING
        if row.attribute == site.study.data.site:
            return Step.CHECK_SITE
    if row.kind == Kind.MISCALIBRATED and row.severity == Severity.WATCH:
        return Step.KEEP_WATCHING
    if row.kind == Kind.RELIANCE:
        return Step.CHECK_PROXIES if row.direction == Direction.PROXY else Step.DECIDE_ON_ATTRIBUTE
    return FOR_A_FAULT.get(row.kind, Step.REVIEW_RECORDS)


def _named(site: Site, changes: list[Change]) -> str:
    """Names every group in one phrase: "Black and female patients, and those aged 45–64 or on Medicaid"."""
    phrases = [site.words.patients_of(change.after) for change in changes]
    before = [phrase.removesuffix(" patients") for phrase in phrases if phrase.endswith(" patients")]
    rest = [phrase for phrase in phrases if not phrase.endswith(" patients")]
    after = [phrase.removeprefix("patients ") for phrase in rest if phrase.startswith("patients ")]
    named = [phrase for phrase in rest if not phrase.startswith("patients ")]
    if before:
        named.append(f"{formats.listing(before)} patients")
    if after:
        named.append(f"{'those' if before else 'patients'} {formats.listing(after, 'or')}")
    return f"{', '.join(named[:-1])}, and {named[-1]}" if named[1:] else "".join(named)
