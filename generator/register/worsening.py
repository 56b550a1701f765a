"""What got worse beyond chance, with the tests of `diff`. docs/guides/register.md gives the method."""

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase

from generator.audits.changes.cohorts import RULES
from generator.audits.changes.measures import RATES, moved_measures
from generator.audits.changes.provenance_diff import changed_flags, changed_settings
from generator.audits.changes.tables import ChangeKind, CohortChange, FlagChange, MeasureChange
from generator.audits.common.outcome_marks import are_complete, marks_differ
from generator.audits.performance import MetricRow
from generator.core.decisions import ALPHA
from generator.core.tables import EVERYONE
from generator.register.audits import OpenedAudit

# Each is ideal at 1, and can err on either side.
TWO_SIDED = ("observed_to_expected", "calibration_slope")
TOLD_FIRST = ("sensitivity", "auroc", "observed_to_expected", "ppv", "false_positive_rate", "calibration_slope")
OUTCOME_RULES = (*RULES[CohortChange.OUTCOME], "outcomes.*.within_hours", "outcomes.*.event")
Pair = tuple[OpenedAudit, OpenedAudit]


@dataclass(frozen=True)
class Worsening:
    """A measure that is worse in a model's latest audit than in the earlier one, `since`."""

    since: OpenedAudit
    before: MetricRow
    after: MetricRow
    p_adjusted: float

    @property
    def key(self) -> tuple[str, str, str]:
        return self.after.attribute, self.after.group, self.after.metric

    @property
    def is_above_ideal(self) -> bool:
        """Whether a ratio is now above 1."""
        return self.after.estimate > 1

    @property
    def erred_before(self) -> bool:
        """Whether a ratio was already shown to lie on the side of 1 where it is now."""
        return self.before.low > 1 if self.is_above_ideal else self.before.high < 1

    @property
    def size(self) -> float:
        return abs(self.after.estimate - self.before.estimate)


@dataclass(frozen=True)
class Comparison:
    """Two audits of one model. Nothing is tested across a change of outcome, and no rate across one of flag rule."""

    worse: list[Worsening]
    is_tested: bool
    outcome_changed: bool
    flag_changed: bool


def compare_all(pairs: Iterable[Pair], same_outcome: Collection[str] = ()) -> dict[Pair, dict[str, Comparison]]:
    """Compares each pair, model by model. The chance of a false alarm is shared out among all the pairs."""
    distinct = list(dict.fromkeys(pairs))
    return {pair: dict(_compared(*pair, len(distinct), same_outcome)) for pair in distinct}


def _compared(
    old: OpenedAudit, new: OpenedAudit, pairs: int, same_outcome: Collection[str]
) -> Iterator[tuple[str, Comparison]]:
    sides = old.snapshot, new.snapshot
    moved, settings = list(moved_measures(*sides)), [row["subject"] for row in changed_settings(*sides)]
    reflagged = {row["model"] for row in changed_flags(*sides) if row["change"] == FlagChange.RULE}
    tested = {row["model"] for row in moved if row["kind"] == ChangeKind.TESTS and row["new"]}
    for model in (name for name in new.models if name in old.models):
        redefined = _is_redefined(old, new, model, settings, model in same_outcome)
        worse = []
        for row in moved:
            if redefined or row["model"] != model or row.get("change") != MeasureChange.WORSE:
                continue
            keys = {"model": model, "attribute": row["subject"], "group": row["level"], "metric": row["metric"]}
            before, after = (side.rows(MetricRow, **keys)[0] for side in (old, new))
            is_comparable = model not in reflagged or row["metric"] not in RATES
            if is_comparable and (p := row["p_adjusted"] * pairs) < ALPHA and _is_further(before, after):
                worse.append(Worsening(old, before, after, p))
        yield model, Comparison(worse, model in tested and not redefined, redefined, model in reflagged)


def _is_redefined(old: OpenedAudit, new: OpenedAudit, model: str, changed: list[str], is_recoded: bool) -> bool:
    """Whether the model's outcome has changed. Its marks speak for its values, which may be only written anew."""
    own = (f"models.{model}.", f"outcomes.{new.provenance.settings.get(f'models.{model}.outcome')}.")
    marks = old.outcome_marks(model), new.outcome_marks(model)
    if is_recoded or all(map(are_complete, marks)):
        changed = [key for key in changed if not key.endswith((".positive", ".event"))]
    is_set_anew = any(key.startswith(own) and fnmatchcase(key, rule) for key in changed for rule in OUTCOME_RULES)
    return is_set_anew or (marks_differ(*marks) and not is_recoded)


def _is_further(before: MetricRow, after: MetricRow) -> bool:
    """A ratio that crossed its ideal has moved, but is worse only if its whole interval is now further away."""
    if after.metric not in TWO_SIDED or (before.estimate - 1) * (after.estimate - 1) >= 0:
        return True

    def distance(value: float) -> float:
        return abs(math.log(max(value, 1e-9))) if after.metric == TWO_SIDED[0] else abs(value - 1)

    nearest = after.low if after.estimate > 1 else after.high
    furthest = before.high if before.estimate > 1 else before.low
    return not after.low <= 1 <= after.high and distance(nearest) > distance(furthest)


def simplest(found: Iterable[Worsening]) -> list[Worsening]:
    """Tells each measure once. One that got worse for everyone is told again only for a group that bore most of it."""
    first: dict[tuple[str, str, str], Worsening] = {}
    for one in found:
        first.setdefault(one.key, one)
    shared = {one.after.metric: one.size for one in first.values() if one.after.attribute == EVERYONE}
    told = [
        one
        for one in first.values()
        if one.after.attribute == EVERYONE or one.size > 2 * shared.get(one.after.metric, 0)
    ]
    return sorted(told, key=lambda one: (TOLD_FIRST.index(one.after.metric), -one.size))
