"""The table `changes`. Each kind of row has its own set of changes, listed in the order in which they are told."""

from enum import StrEnum, auto
from typing import Annotated, Any

from generator.core.columns import Recomputed
from generator.core.tables import Row

# Some of the columns of one row. The others are blank.
Fields = dict[str, Any]


class ChangeKind(StrEnum):
    """A kind says what a row is about. The last four are tallies in `old` and `new`, and have no `change`."""

    AUDIT = auto()
    CONCLUSIONS = auto()
    CONCLUSION = auto()
    ANSWER = auto()
    DATA = auto()
    MODEL = auto()
    SETTING = auto()
    SOFTWARE = auto()
    COHORT = auto()
    FLAG = auto()
    CARD = auto()
    LIMIT = auto()
    VERDICT = auto()
    MEASURE = auto()
    UNANSWERED = auto()
    INCONCLUSIVE = auto()
    STANDING = auto()
    TESTS = auto()


class AuditChange(StrEnum):
    """These are of the kinds `audit` and, where one of the two drew no conclusions, `conclusions`."""

    COMPARED = auto()
    WITHHELD = auto()  # no edition of the earlier audit may be shown beside this one
    UNCOMPARED = auto()


class ConclusionChange(StrEnum):
    NEW = auto()
    WORSE = auto()
    UNEXPLAINED = auto()  # risk explained the gap, and is no longer shown to
    FOUND = auto()  # the earlier audit drew no conclusions
    UNSETTLED = auto()  # it is neither shown nor ruled out
    REMAINS = auto()
    EXPLAINED = auto()
    RESOLVED = auto()


class AnswerChange(StrEnum):
    LESS_CERTAIN = auto()
    CLEARED = auto()


class DataChange(StrEnum):
    """Two public editions can compare only their published counts."""

    ROWS = auto()
    VALUES = auto()
    COUNTS = auto()
    SAME = auto()
    SAME_COUNTS = auto()
    UNKNOWN = auto()


class ModelChange(StrEnum):
    """Two public editions can compare only their published results, and not the scores."""

    ADDED = auto()
    REMOVED = auto()
    FILE = auto()
    SCORES = auto()
    RESULTS = auto()
    ORIGIN = auto()
    RETRAINED = auto()
    SAME_FILE = auto()
    SAME = auto()
    SAME_RESULTS = auto()
    UNKNOWN = auto()


class SettingChange(StrEnum):
    """This is of the kinds `setting` and `software`."""

    CHANGED = auto()


class CohortChange(StrEnum):
    SIZE = auto()
    EXCLUDED = auto()
    EVALUATED = auto()
    CASES = auto()
    DATES = auto()
    UNDATED = auto()  # only one of the two audits has dates
    EXCLUSIONS = auto()
    OUTCOME = auto()
    GROUPING = auto()
    SAMPLING = auto()
    MIX = auto()


class FlagChange(StrEnum):
    SAME = auto()
    RULE = auto()
    FLAGGED = auto()  # the share flagged, under a changed rule
    CUT = auto()  # the score at which an unchanged top share begins


class CardChange(StrEnum):
    ADDED = auto()
    REMOVED = auto()
    REWRITTEN = auto()
    SAME = auto()
    UNKNOWN = auto()


class LimitChange(StrEnum):
    ADDED = auto()
    DROPPED = auto()
    LOOSENED = auto()
    TIGHTENED = auto()
    STATUS = auto()


class VerdictChange(StrEnum):
    NEW = auto()
    WORSE = auto()
    UNEXPLAINED = auto()
    UNSETTLED = auto()
    REASSESSED = auto()  # the two audits had different rules for calling a gap explained
    EASED = auto()
    RESOLVED = auto()
    LESS_CERTAIN = auto()


class MeasureChange(StrEnum):
    WORSE = auto()
    BETTER = auto()
    MOVED = auto()
    STEADY = auto()
    UNTESTED = auto()


class Change(Row, table="changes", public=True):
    """What has changed since the last approved audit.

    The package's docstring says what each kind of row holds. A public edition takes nothing from the exact table.
    """

    model: Annotated[str, Recomputed()]
    kind: Annotated[ChangeKind, Recomputed()]
    change: Annotated[str, Recomputed()]
    limit: Annotated[str, Recomputed()]
    subject: Annotated[str, Recomputed()]
    level: Annotated[str, Recomputed()]
    second_subject: Annotated[str, Recomputed()]
    second_level: Annotated[str, Recomputed()]
    metric: Annotated[str, Recomputed()]
    before: Annotated[str, Recomputed()]
    after: Annotated[str, Recomputed()]
    title: Annotated[str, Recomputed()]
    old: Annotated[float, Recomputed()]
    new: Annotated[float, Recomputed()]
    minimum: Annotated[float, Recomputed()]
    maximum: Annotated[float, Recomputed()]
    p_adjusted: Annotated[float, Recomputed()]
    partly: Annotated[bool, Recomputed()]
