"""Care that follows the flag: groups that get less of it, and patients about whom it leaves too little to know."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from generator.audits.care import CareRate, care_gaps
from generator.audits.common.context import AuditContext
from generator.conclusions.scopes import FEWEST_PEOPLE, Scope, audit_rows, people_in
from generator.core.conclusions import HIGHEST_SCORES, Cause, Conclusion, Direction, Kind, Severity

# A scope is not judged if this share of its patients is in saturated sets.
SOME = 0.2


@dataclass(frozen=True)
class CareFindings:
    context: AuditContext
    everyone: Scope
    named: Sequence[Scope]

    @cached_property
    def trusted(self) -> np.ndarray:
        """The evaluated rows, apart from the few untreated ones that stand for a saturated set's flagged patients."""
        model = self.everyone.model
        return ~(self._saturated & (model.outcome.weights > 2 * model.cohort.weights))[model.evaluated]

    def touches(self, scope: Scope) -> bool:
        """Whether so many of the scope's patients are in saturated sets that it cannot be cleared."""
        rows = scope.members & scope.model.scored
        if not (self._saturated & rows).any():
            return False
        flagged = rows & scope.model.flagged
        return bool(self._saturated[rows].mean() >= SOME or self._saturated[flagged].sum() > SOME * flagged.sum())

    def conclusions(self) -> Iterator[Conclusion]:
        scopes, model = {scope.key: scope for scope in (self.everyone, *self.named)}, self.everyone.model
        for key, (less, more) in care_gaps(audit_rows(self.context, CareRate, model)).items():
            sizes = {"patients": int(less.flagged), "people": min(less.people, more.people)}
            yield scopes[key].conclusion(
                Kind.UNEQUAL_CARE, Direction.LOWER, Cause.CARE, Severity.PROBLEM, against=more.group, **sizes
            )
        care = self.context.cohort.care
        if care is None:
            return
        for own in care.saturations:
            rows = own.members & model.scored & self.context.models[care.model].flagged
            if people_in(model, rows) >= FEWEST_PEOPLE:
                yield scopes[own.attribute, own.group].conclusion(
                    Kind.DATA_PROBLEM,
                    Direction.TOO_FEW_UNTREATED if own.unknowable else Direction.FEW_UNTREATED,
                    Cause.DATA,
                    Severity.WATCH,
                    subject=HIGHEST_SCORES if own.highest_scores else own.since,
                    patients=int(rows.sum()),
                    people=people_in(model, rows),
                )

    @cached_property
    def _saturated(self) -> np.ndarray:
        care, nobody = self.context.cohort.care, np.zeros(len(self.context.cohort), dtype=bool)
        return np.any([nobody, *(own.members for own in (care.saturations if care else ()))], axis=0)
