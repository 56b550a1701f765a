"""Follow-up that is so thin that weights cannot make up for it. Censoring that they do handle is no problem."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from generator.conclusions.scopes import FEWEST_PEOPLE, Scope, people_in
from generator.core.conclusions import Cause, Conclusion, Direction, Kind, Severity
from generator.core.outcomes import Ending
from generator.stats.censoring import FEWEST_FOLLOWED

# Shares of a scope's rows that are thin: from the first its figures are in doubt, and from the second it is named.
SOME, MOST = 0.2, 0.5
# From this share of all rows, the matter is everyone's and no group's.
NEARLY_ALL = 0.8


@dataclass(frozen=True)
class ThinFollowUp:
    everyone: Scope
    named: Sequence[Scope]

    @cached_property
    def trusted(self) -> np.ndarray:
        """The evaluated rows whose weights can be relied on."""
        return ~self._thin[self.everyone.model.evaluated]

    def touches(self, scope: Scope) -> bool:
        """Whether the scope's figures rest on untrustworthy weights, or leave out most of its patients."""
        if not self._thin.any():
            return False
        model = scope.model
        weighted = self._share(scope.members & model.evaluated, model.outcome.weights)
        return weighted >= SOME or self._share(scope.members & model.scored, model.cohort.weights) >= MOST

    def conclusions(self) -> Iterator[Conclusion]:
        """Yields a conclusion for each of the fewest groups and sites that hold the thin rows, or one for everyone."""
        model = self.everyone.model
        left, weights = model.scored.copy(), model.cohort.weights
        while people_in(model, self._thin & left) >= FEWEST_PEOPLE:
            # Of scopes that are equally thin, the largest leaves least to tell.
            shares = {scope: self._share(scope.members & left, weights) for scope in self.named}
            sizes = {scope: people_in(model, scope.members & left & self._thin) for scope in self.named}
            scopes = [scope for scope in self.named if sizes[scope] >= FEWEST_PEOPLE and shares[scope] >= SOME]
            best = max(scopes, key=lambda scope: (round(shares[scope], 1), sizes[scope]), default=None)
            if best is None or self._share(model.scored, weights) >= NEARLY_ALL:
                if self._share(left, weights) >= SOME / 4:
                    yield self._conclusion(self.everyone)
                return
            yield self._conclusion(best)
            left &= ~best.members

    def _conclusion(self, scope: Scope) -> Conclusion:
        model, follow_up = scope.model, scope.model.outcome.follow_up
        assert follow_up is not None
        rows, weights = scope.members & model.scored, model.cohort.weights
        set_aside = np.average(follow_up.set_aside[rows], weights=weights[rows])
        followed = people_in(model, rows & (follow_up.endings == Ending.FOLLOWED))
        others = model.scored & ~rows
        sides = [side for side in (rows, others) if side.any()]
        own, *rest = (float(np.average(follow_up.lost[side], weights=weights[side])) for side in sides)
        return scope.conclusion(
            Kind.DATA_PROBLEM,
            Direction.THIN_FOLLOW_UP,
            Cause.DATA,
            Severity.PROBLEM if set_aside >= MOST or followed < FEWEST_FOLLOWED else Severity.WATCH,
            patients=int(rows.sum()),
            people=people_in(model, rows),
            estimate=own,
            reference=rest[0] if rest else np.nan,
            setting=f"outcomes.{model.settings.outcome}.follow_up.horizon",
            fewest_people=min(
                people_in(model, side & part) for side in sides for part in (follow_up.lost, ~follow_up.lost)
            ),
        )

    def _share(self, rows: np.ndarray, weights: np.ndarray) -> float:
        return float(np.average(self._thin[rows], weights=weights[rows])) if rows.any() else 0.0

    @cached_property
    def _thin(self) -> np.ndarray:
        model = self.everyone.model
        return model.outcome.follow_up.thin if model.outcome.follow_up else np.zeros(len(model.cohort), dtype=bool)
