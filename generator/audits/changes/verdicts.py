"""Verdicts on gaps, and limits, that have changed."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from generator.audits.changes.measures import Side, interval_test
from generator.audits.changes.snapshot import Snapshot, rows_by_key, shared_models
from generator.audits.changes.tables import (
    ChangeKind,
    Fields,
    LimitChange,
    VerdictChange,
)
from generator.audits.policy import PolicyRow
from generator.core.conclusions import Answer, Finding, GroupAnswer, Verdict
from generator.core.decisions import ALPHA
from generator.core.metrics import MOST_DIRECT_FIRST
from generator.prose.card_text import required_sections
from generator.stats.significance import holm

COMPARISON = ("model", "attribute", "group", "reference", "metric")
LIMIT = ("model", "limit", "subject", "level", "metric")
EXPLAINED = "explained"
GAPS = (Verdict.DISPARITY, EXPLAINED)
# Each of a published gap's two terms may be rounded to a hundredth.
ROUNDED_GAP = 0.01


def changed_verdicts(old: Snapshot, new: Snapshot) -> Iterator[Fields]:
    before, after = (rows_by_key(side, Finding, COMPARISON, shared_models(old, new)) for side in (old, new))
    wider, rows = _widened(before, after, old, new), []
    answers = rows_by_key(new, GroupAnswer, COMPARISON[:3], shared_models(old, new))
    for key in after | before:
        then, now = before.get(key), after.get(key)
        change: str = VerdictChange.WORSE if key in wider else _change(then, now)
        if change in (VerdictChange.UNEXPLAINED, VerdictChange.EASED) and old.has_conclusions != new.has_conclusions:
            change = VerdictChange.REASSESSED
        elif change == VerdictChange.UNEXPLAINED and key[:3] in answers and answers[key[:3]].answer == Answer.PROBLEM:
            change = VerdictChange.WORSE
        # A pair is told only for a disparity of its own.
        told = now if change in (VerdictChange.NEW, VerdictChange.WORSE, VerdictChange.UNEXPLAINED) else then
        if (
            change
            and told
            and not (told.second_attribute and (told.folded_under or change == VerdictChange.LESS_CERTAIN))
        ):
            names = {"model": told.model, "subject": told.first_attribute, "level": told.first_group}
            names |= {"second_subject": told.second_attribute, "second_level": told.second_group, "metric": told.metric}
            gaps = {"old": then.gap if then else np.nan, "new": now.gap if now else np.nan}
            states = {"before": _state(then), "after": _state(now), "p_adjusted": wider.get(key, np.nan)}
            rows.append({"kind": ChangeKind.VERDICT, "change": change, **names, **gaps, **states})
    yield from sorted(rows, key=_urgency)
    for model in shared_models(old, new):
        singles = [row for row in after.values() if row.model == model and not row.second_attribute]
        open_now = sum(row.verdict == Verdict.INCONCLUSIVE for row in singles)
        yield {"model": model, "kind": ChangeKind.INCONCLUSIVE, "old": len(singles), "new": open_now}
        standing = [key for key, row in after.items() if row.model == model and not row.folded_under]
        standing = [key for key in standing if _state(before.get(key)) == _state(after[key]) == Verdict.DISPARITY]
        yield {"model": model, "kind": ChangeKind.STANDING, "new": len(standing)}


def _urgency(row: Fields) -> tuple[int, bool, int]:
    """Returns a row's sort key. Rows go metric by metric, so that a short list still reaches every group."""
    return (
        list(VerdictChange).index(row["change"]),
        row["after"] != Verdict.DISPARITY,
        MOST_DIRECT_FIRST.index(row["metric"]),
    )


def _state(row: Any) -> str:
    return "" if row is None else EXPLAINED if row.explained else row.verdict


def _change(then: Any, now: Any) -> str:
    """Returns how a verdict changed. A gap is resolved only if it is now ruled out, and not merely unproven."""
    before, after = _state(then), _state(now)
    if after in GAPS and (before not in GAPS or then.gap * now.gap < 0):
        return VerdictChange.NEW
    if before in GAPS and after not in GAPS:
        return VerdictChange.RESOLVED if after == Verdict.NO_MATERIAL_GAP else VerdictChange.UNSETTLED
    moves: dict[tuple[str, str], str] = {
        (EXPLAINED, Verdict.DISPARITY): VerdictChange.UNEXPLAINED,
        (Verdict.DISPARITY, EXPLAINED): VerdictChange.EASED,
    }
    moves[Verdict.NO_MATERIAL_GAP, Verdict.INCONCLUSIVE] = VerdictChange.LESS_CERTAIN
    return moves.get((before, after), "")


def _widened(before: dict[Any, Any], after: dict[Any, Any], old: Snapshot, new: Snapshot) -> dict[Any, float]:
    """Returns the adjusted p-value of each gap that both audits found and that grew beyond chance."""
    keys = [key for key, row in after.items() if _state(row) in GAPS and _state(before.get(key)) in GAPS]

    def side(rows: dict[Any, Any], rounded: bool) -> Side:
        gap, low, high = (
            np.array([getattr(rows[key], name) for key in keys], float) for name in ("gap", "low", "high")
        )
        return Side(gap, low, high, np.full(len(keys), ROUNDED_GAP * rounded))

    then, now = side(before, old.rounded), side(after, new.rounded)
    p_adjusted = holm(interval_test(then, now))
    grew = (p_adjusted < ALPHA) & (np.abs(now.value) > np.abs(then.value)) & (now.value * then.value > 0)
    return {keys[place]: p_adjusted[place] for place in np.flatnonzero(grew)}


def changed_limits(old: Snapshot, new: Snapshot) -> Iterator[Fields]:
    before, after = (rows_by_key(side, PolicyRow, LIMIT, shared_models(old, new)) for side in (old, new))
    for key, row in (before | after).items():
        states = {"before": before[key].status if key in before else "", "after": row.status if key in after else ""}
        bounds = [(side[key].minimum, side[key].maximum) for side in (before, after) if key in side]
        if len(bounds) == 1:
            change = LimitChange.ADDED if key in after else LimitChange.DROPPED
        elif not np.allclose(bounds[0], bounds[1], equal_nan=True):
            change = (
                LimitChange.LOOSENED
                if bounds[1][0] < bounds[0][0] or bounds[1][1] > bounds[0][1]
                else LimitChange.TIGHTENED
            )
        elif row.limit == "card_sections" and (then := _card_sections(old)) != (now := _card_sections(new)):
            change = LimitChange.LOOSENED if then - now else LimitChange.TIGHTENED
        elif states["before"] != states["after"]:
            change = LimitChange.STATUS
        else:
            continue
        names = dict(zip(LIMIT, key, strict=True))
        yield {
            "kind": ChangeKind.LIMIT,
            "change": change,
            **names,
            **states,
            "minimum": row.minimum,
            "maximum": row.maximum,
        }


def _card_sections(side: Snapshot) -> set[str]:
    return set(required_sections(side.listed("policy.card_sections")))
