"""How the patients of two audits differ, and the rules by which they were chosen and counted."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from generator.audits.changes.provenance_diff import changed_settings
from generator.audits.changes.snapshot import Snapshot, shared_models
from generator.audits.changes.tables import (
    ChangeKind,
    CohortChange,
    Fields,
)
from generator.audits.cohort_summary import GroupSize, RowCount
from generator.audits.dates import DateRange
from generator.audits.drift.tables import DriftPeriod
from generator.core.tables import EVERYONE, NOT_SHOWN
from generator.stats.rounding import STEP

# The settings that define a cohort, by what they change.
RULES = {
    CohortChange.EXCLUSIONS: ("data.exclude.*", "data.from", "data.until", "data.query"),
    CohortChange.OUTCOME: (
        "models.*.outcome",
        *(f"outcomes.*.{key}" for key in ("column", "positive", "above", "top", "blank", "competing", "follow_up.*")),
    ),
    CohortChange.GROUPING: ("groups", *(f"groups.*.{key}" for key in ("reference", "bins", "labels.*", "boxes.*"))),
    CohortChange.SAMPLING: ("split.*", "data.weight", "data.treated", "data.patient", "drift.outcome_days"),
}
# A group's share is told if it moved by the first, or by the second and to half or double.
LARGE_MOVE, SMALL_MOVE = 0.03, 0.01


def changed_cohort(old: Snapshot, new: Snapshot) -> Iterator[Fields]:
    for part in (_counts, _dates, _rules, _mix):
        yield from ({"kind": ChangeKind.COHORT, **row} for row in part(old, new))


def _counts(old: Snapshot, new: Snapshot) -> Iterator[Fields]:
    slack = STEP if old.rounded or new.rounded else 0
    counts = {
        ("", CohortChange.SIZE): (old.size, new.size),
        ("", CohortChange.EXCLUDED): (_excluded(old), _excluded(new)),
    }
    for model in shared_models(old, new):
        before, after = (side.overall(model, "prevalence") for side in (old, new))
        if (before["n"], after["n"]) != (old.size, new.size):
            counts[model, CohortChange.EVALUATED] = before["n"], after["n"]
        counts[model, CohortChange.CASES] = before["events"], after["events"]
    for (model, change), (then, now) in counts.items():
        # A hidden count is a small one. It has changed if the other is large, or is 0 in a public edition.
        known = np.fmax(then, now)
        far_from_hidden = known > 3 * STEP + slack or (known == 0 and old.rounded == new.rounded)
        if abs(now - then) > slack or (np.isnan(then) != np.isnan(now) and far_from_hidden):
            yield {"model": model, "change": change, "old": then, "new": now}


def _excluded(side: Snapshot) -> float:
    counts = side.tables[RowCount]
    return counts.loc[counts["step"] == "excluded", "n"].max()


def _dates(old: Snapshot, new: Snapshot) -> Iterator[Fields]:
    """Yields a change of dates. One audit may give days and the other quarters, so dates agree if they overlap."""
    before, after = _span(old), _span(new)
    overlaps = [a.start_time <= b.end_time and b.start_time <= a.end_time for a, b in zip(before, after, strict=False)]
    if (before or after) and not (overlaps and all(overlaps)):
        spans = {"before": " ".join(map(str, before)), "after": " ".join(map(str, after))}
        yield {"change": CohortChange.DATES if overlaps else CohortChange.UNDATED, **spans}


def _span(side: Snapshot) -> list[pd.Period]:
    """Returns the first and last day or quarter. A site of version 0.1.0 has them only in its periods of drift."""
    if DateRange in side.tables:
        return [pd.Period(label) for row in side.tables[DateRange][:1].to_numpy() for label in row]
    if DriftPeriod not in side.tables:
        return []
    periods = side.tables[DriftPeriod].query("period != ''")
    ends = periods.iloc[[0, -1]] if len(periods) else periods
    # A week is named for its first day.
    return [pd.Period(row.period, "W" if row.length == "week" else None) for row in ends.itertuples()]


def _rules(old: Snapshot, new: Snapshot) -> Iterator[Fields]:
    """Yields the changed settings that define the cohort, but not those of a new or dropped outcome or attribute."""
    unshared = tuple(
        f"{section}.{name}."
        for section in ("groups", "outcomes")
        for name in set(old.listed(section)) ^ set(new.listed(section))
    )
    for row in changed_settings(old, new):
        key = row["subject"]
        for change, patterns in RULES.items():
            if any(fnmatchcase(key, pattern) for pattern in patterns) and not key.startswith(unshared):
                values = {"before": ", ".join(old.listed(key)), "after": ", ".join(new.listed(key))}
                yield {"model": row["model"], "change": change, "subject": key, **values}


def _mix(old: Snapshot, new: Snapshot) -> Iterator[Fields]:
    before, after = _shares(old), _shares(new)
    attributes = {key[0] for key in before} & {key[0] for key in after}
    slack = STEP / min(old.size, new.size) if old.rounded or new.rounded else 0
    for attribute, group in after | before:
        then, now = (side.get((attribute, group), np.nan) for side in (before, after))
        low, high = sorted(np.nan_to_num([then, now]))
        if attribute in attributes and high - low - slack >= (SMALL_MOVE if high >= 2 * low else LARGE_MOVE):
            yield {"change": CohortChange.MIX, "subject": attribute, "level": group, "old": then, "new": now}


def _shares(side: Snapshot) -> dict[tuple[str, str], float]:
    groups = side.tables[GroupSize].drop_duplicates(["attribute", "group"])
    named = groups[(groups["attribute"] != EVERYONE) & (groups["group"] != NOT_SHOWN)]
    return {(row.attribute, row.group): row.n / side.size for row in named.itertuples()}
