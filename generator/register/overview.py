"""What a page of the register says of its histories as a whole."""

from dataclasses import dataclass
from itertools import groupby

from generator.pages.answers import Standing
from generator.register.audits import UNNAMED, OpenedAudit
from generator.register.histories import History, Schedule

UNANSWERED = (None, Standing.CANNOT_TELL)


@dataclass(frozen=True)
class Overview:
    """The histories of every model, or of one, sorted into those that need each kind of attention."""

    histories: list[History]
    schedule: Schedule

    @property
    def by_model(self) -> dict[str, "Overview"]:
        return {
            name: Overview(list(own), self.schedule) for name, own in groupby(self.histories, lambda own: own.model)
        }

    @property
    def organisations(self) -> list[str]:
        return sorted({history.organisation.casefold(): history.organisation for history in self.histories}.values())

    @property
    def is_named(self) -> bool:
        return self.organisations != [UNNAMED]

    @property
    def audits(self) -> int:
        return len({entry.audit for history in self.histories for entry in history.entries})

    @property
    def with_problem(self) -> list[History]:
        return [history for history in self.histories if history.latest.has_problem]

    @property
    def missing_limits(self) -> list[History]:
        return [history for history in self.histories if history.latest.limits_missed]

    @property
    def watched(self) -> list[History]:
        return [own for own in self._besides(self.with_problem) if own.latest.standing == Standing.WATCH]

    @property
    def unanswered(self) -> list[History]:
        return [own for own in self._besides(self.with_problem + self.watched) if own.latest.standing in UNANSWERED]

    def _besides(self, graver: list[History]) -> list[History]:
        """Among several models, each counts by its gravest answer at any organisation."""
        counted = {own.model for own in graver} if len(self.by_model) > 1 else set()
        return [own for own in self.histories if own.model not in counted]

    @property
    def worse(self) -> list[History]:
        return [history for history in self.histories if history.worse]

    @property
    def newly_found(self) -> list[History]:
        """Those whose verdict is worse than before, though no measure is shown to be."""
        return [own for own in self.histories if not own.worse and (own.has_new_problem or own.misses_more_limits)]

    @property
    def untested(self) -> list[History]:
        return [history for history in self.histories if not history.is_tested]

    @property
    def overdue(self) -> list[History]:
        return sorted((history for history in self.histories if history.is_overdue), key=lambda history: history.due)

    @property
    def overdue_audits(self) -> list[list[History]]:
        """The overdue histories, with those that end in one audit together."""
        together: dict[OpenedAudit, list[History]] = {}
        for history in self.overdue:
            together.setdefault(history.latest.audit, []).append(history)
        return list(together.values())

    @property
    def next_due(self) -> History:
        return min(self.histories, key=lambda history: history.due)

    @property
    def has_first_release(self) -> bool:
        return any(entry.standing is None for history in self.histories for entry in history.entries)
