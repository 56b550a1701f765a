"""What one audit says of one model."""

from dataclasses import dataclass
from functools import cached_property

from generator.audits.cohort_summary import GroupSize
from generator.audits.performance import MetricRow
from generator.audits.policy import PolicyRow, Status
from generator.core.conclusions import Answer, Cause, Conclusion, Finding, GroupAnswer, Severity, Verdict
from generator.core.tables import EVERYONE, NOT_SHOWN
from generator.pages.answers import Standing, standing_of
from generator.pages.pictures import Gauge
from generator.register.audits import OpenedAudit
from generator.study.audit_settings import Materiality

PROBLEMS = (Standing.PROBLEM, Standing.DATA_PROBLEM, Standing.CARE_PROBLEM)


@dataclass(frozen=True)
class Entry:
    """A model's line in a register: its answer, its limits and its main measures in one audit."""

    audit: OpenedAudit
    model: str

    @property
    def outcome_label(self) -> str:
        return self.audit.outcome_labels[self.model]

    @cached_property
    def findings(self) -> list[Conclusion]:
        """The rows of `conclusions`, but for gaps that are in line with risk."""
        return [row for row in self.audit.rows(Conclusion, model=self.model) if row.cause != Cause.RISK]

    @cached_property
    def conclusions(self) -> list[Conclusion]:
        """One row for each finding, worst first."""
        return list({row.title: row for row in self.findings}.values())

    @cached_property
    def groups(self) -> list[GroupAnswer]:
        return [row for row in self.audit.rows(GroupAnswer, model=self.model) if row.attribute != EVERYONE]

    @property
    def clear_groups(self) -> int:
        return sum(row.answer == Answer.CLEAR for row in self.groups)

    @cached_property
    def standing(self) -> Standing | None:
        """The answer that the model's own report gives. A site of version 0.1.0 gives none."""
        audit = self.audit
        if not (audit.has(GroupAnswer) and audit.has(Conclusion)):
            return None
        overall = next(iter(audit.rows(GroupAnswer, model=self.model, attribute=EVERYONE)), None)
        is_withheld = any(row.answer == Answer.WITHHELD for row in self.groups)
        left_out = is_withheld or audit.rows(GroupSize, model=self.model, group=NOT_SHOWN) or not self.groups
        return standing_of(self.findings, overall, self.groups, is_partial=audit.kind == "public" and bool(left_out))

    @property
    def has_problem(self) -> bool:
        return self.standing in PROBLEMS

    @property
    def problems(self) -> list[str]:
        return [row.title for row in self.conclusions if row.severity == Severity.PROBLEM]

    @property
    def disparities(self) -> int:
        """The number of unexplained disparities, which is all that version 0.1.0 concluded."""
        rows = self.audit.rows(Finding, model=self.model, verdict=Verdict.DISPARITY)
        return sum(not row.explained and not row.folded_under for row in rows)

    @cached_property
    def limits(self) -> list[PolicyRow]:
        return self.audit.rows(PolicyRow, model=self.model)

    @property
    def limits_met(self) -> int:
        return sum(row.status == Status.MET for row in self.limits)

    @property
    def limits_missed(self) -> int:
        return sum(row.status == Status.NOT_MET for row in self.limits)

    @cached_property
    def measures(self) -> dict[str, MetricRow]:
        return {row.metric: row for row in self.audit.rows(MetricRow, model=self.model, attribute=EVERYONE)}

    @property
    def discrimination(self) -> Gauge | None:
        row = self.measures.get("auroc")
        return Gauge.linear(row.estimate, row.low, row.high, scale=(0.5, 1)) if row else None

    @property
    def calibration(self) -> Gauge | None:
        """Every audit's is on one scale, with the default margin, so that they can be read down the page."""
        row = self.measures.get("observed_to_expected")
        return Gauge.ratio(row.estimate, row.low, row.high, margin=Materiality().ratio) if row else None

    @property
    def found(self) -> Gauge | None:
        row = self.measures.get("sensitivity")
        return Gauge.linear(row.estimate, row.low, row.high) if row else None

    @property
    def address(self) -> str:
        """The model's summary in its report, or else the report itself."""
        summary = self.audit.summaries[self.model]
        return f"{self.audit.folder}/{summary}" if summary in self.audit.manifest.files else self.audit.address
