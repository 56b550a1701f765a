"""Conclusions that are new, worse, still there or gone, and answers that changed without one."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from generator.audits.care import CareRate
from generator.audits.changes.measures import Side, interval_test
from generator.audits.changes.snapshot import Snapshot, rows_by_key, shared_models
from generator.audits.changes.tables import (
    AnswerChange,
    AuditChange,
    ChangeKind,
    ConclusionChange,
    Fields,
)
from generator.core.conclusions import (
    Answer,
    Cause,
    Conclusion,
    Direction,
    GroupAnswer,
    Kind,
    Severity,
    Verdict,
)
from generator.core.decisions import ALPHA
from generator.stats.bands import Z90
from generator.stats.intervals import Z95
from generator.stats.significance import holm

GROUP = ("model", "attribute", "group")
# An answer is about what a score means and how it ranks, so it can rule out only these. Care has its own test.
ANSWERED = (
    *(Kind.MISCALIBRATED, Kind.POOR_RANKING, Kind.UNEQUAL_ERRORS, Kind.WORSENED),
    *(Kind.LATE_WARNING, Kind.UNEQUAL_CARE),
)
ROUNDED_SHIFT = 0.05


def changed_conclusions(old: Snapshot, new: Snapshot) -> Iterator[Fields]:
    """`before` and `after` hold a conclusion's severity, `risk` for a gap that risk explains, or else the answer."""
    if not (old.has_conclusions and new.has_conclusions):
        sides = {"before": "drawn" if old.has_conclusions else "", "after": "drawn" if new.has_conclusions else ""}
        yield {"kind": ChangeKind.CONCLUSIONS, "change": AuditChange.UNCOMPARED, **sides}
    if not new.has_conclusions:
        return
    models = shared_models(old, new)
    answers = rows_by_key(old, GroupAnswer, GROUP, models), rows_by_key(new, GroupAnswer, GROUP, models)
    before, after = _by_identity(old, models), _by_identity(new, models)
    rows, wider, fates = [], _widened(*answers, old, new), defaultdict(set)
    for key in after | before:
        then, now, group = before.get(key), after.get(key), key[:3]
        # A gap that risk now explains is told by what was wrong.
        told: Any = then if then and (not now or now.cause == Cause.RISK) else now
        states = [_state(row, side.get(group)) for row, side in zip((then, now), answers, strict=True)]
        if told.kind == Kind.UNEQUAL_CARE:
            states = [row.severity if row else _care_state(side, group) for row, side in ((then, old), (now, new))]
        grew = group in wider and told.kind == Kind.MISCALIBRATED and told.direction == wider[group]
        if change := _change(then, now, states[1], grew=grew):
            about = {"model": told.model, "subject": told.attribute, "level": told.group, "metric": told.kind}
            change = change if old.has_conclusions else ConclusionChange.FOUND
            rows.append({"kind": ChangeKind.CONCLUSION, "change": change, **about, "title": told.title})
            rows[-1] |= {"before": states[0], "after": states[1]}
            for side in filter(None, (then, now)):
                fates[side.model, side.title].add(change)
    # A title may name several groups. `partly` says that they did not all fare alike.
    rows = [row | {"partly": len(fates[row["model"], row["title"]]) > 1} for row in rows]
    yield from sorted(
        rows, key=lambda row: (list(ConclusionChange).index(row["change"]), row["after"] != Severity.PROBLEM)
    )
    yield from _changed_answers(*answers, told={(row["model"], row["subject"], row["level"]) for row in rows})


def _by_identity(side: Snapshot, models: list[str]) -> dict[tuple[str, ...], Any]:
    """Returns the conclusions under keys by which they can be matched with another audit's.

    A hidden group is known only by its title, and a gap is the same gap whichever metric shows it best.
    """
    rows = rows_by_key(side, Conclusion, (*GROUP, "kind", "direction", "subject", "title"), models)
    found: dict[tuple[str, ...], Any] = {}
    for row in rows.values():
        marks = {Kind.HIDDEN_GROUP: row.title, Kind.UNEQUAL_ERRORS: "", Kind.DATA_PROBLEM: row.direction}
        mark = marks.get(row.kind, f"{row.direction} {row.subject}")
        found.setdefault((row.model, row.attribute, row.group, row.kind, mark), row)
    return found


def _state(conclusion: Any, answer: Any) -> str:
    if conclusion is None:
        return answer.answer if answer else ""
    return str(Cause.RISK) if conclusion.cause == Cause.RISK else conclusion.severity


def _care_state(side: Snapshot, group: tuple[str, ...]) -> str:
    """An answer is about scores, so a gap in care is ruled out only by the group's own comparisons of care."""
    rows = rows_by_key(side, CareRate, GROUP, [group[0]]).values()
    own = [
        row for row in rows if row.attribute == group[1] and row.reference and group[2] in (row.group, row.reference)
    ]
    return Answer.CLEAR if own and all(row.verdict == Verdict.NO_MATERIAL_GAP for row in own) else Answer.UNKNOWN


def _change(then: Any, now: Any, after: str, *, grew: bool) -> str:
    """Returns how a conclusion changed. A fault is resolved only if it is now ruled out, and not merely unproven."""
    was, still = (row is not None and row.cause != Cause.RISK for row in (then, now))
    if not was:
        # Fewer patients can be all that it takes for risk no longer to be shown to explain a gap.
        return "" if not still else ConclusionChange.UNEXPLAINED if then else ConclusionChange.NEW
    if still:
        return (
            ConclusionChange.WORSE
            if grew or (then.severity, now.severity) == (Severity.WATCH, Severity.PROBLEM)
            else ConclusionChange.REMAINS
        )
    if now:
        return ConclusionChange.EXPLAINED
    return ConclusionChange.RESOLVED if after == Answer.CLEAR and then.kind in ANSWERED else ConclusionChange.UNSETTLED


def _widened(before: dict[Any, Any], after: dict[Any, Any], old: Snapshot, new: Snapshot) -> dict[Any, Direction]:
    """Returns the groups whose shift grew beyond chance, each with its direction."""
    faulty = (Answer.PROBLEM, Answer.WATCH)
    keys = [key for key in after if key in before and after[key].answer in faulty and before[key].answer in faulty]

    def side(rows: dict[Any, Any], rounded: bool) -> Side:
        shift, low, high = (np.array([getattr(rows[key], n) for key in keys], float) for n in ("shift", "low", "high"))
        # An answer's interval is of 90%.
        low, high = (shift + (limit - shift) * Z95 / Z90 for limit in (low, high))
        return Side(shift, low, high, np.full(len(keys), ROUNDED_SHIFT * rounded))

    then, now = side(before, old.rounded), side(after, new.rounded)
    grew = (holm(interval_test(then, now)) < ALPHA) & (np.abs(now.value) > np.abs(then.value))
    return {keys[at]: Direction.TOO_LOW if now.value[at] > 0 else Direction.TOO_HIGH for at in np.flatnonzero(grew)}


def _changed_answers(before: dict[Any, Any], after: dict[Any, Any], told: set[Any]) -> Iterator[Fields]:
    changes = {
        (Answer.CLEAR, Answer.UNKNOWN): AnswerChange.LESS_CERTAIN,
        (Answer.UNKNOWN, Answer.CLEAR): AnswerChange.CLEARED,
    }
    for key, now in after.items():
        if key in before and key not in told and (change := changes.get((before[key].answer, now.answer))):
            about = {"model": now.model, "subject": now.attribute, "level": now.group, "new": now.missed_at_most}
            yield {
                "kind": ChangeKind.ANSWER,
                "change": change,
                **about,
                "before": before[key].answer,
                "after": now.answer,
            }
    for model in dict.fromkeys(key[0] for key in after):
        answers = [row.answer for row in after.values() if row.model == model]
        unanswered = sum(answer not in (Answer.CLEAR, Answer.WATCH, Answer.PROBLEM) for answer in answers)
        yield {"model": model, "kind": ChangeKind.UNANSWERED, "old": len(answers), "new": unanswered}
