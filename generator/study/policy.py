"""[policy], the limits that a model must keep, and [approved], the audit that this one is set against."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from generator.study.section import Cells, Listed, Names, Section, Share

ALL = "all"
Compared = Literal["sensitivity", "false_positive_rate", "ppv", "auroc", "observed_to_expected"]
Range = Annotated[list[Annotated[float, Field(gt=0)]], Field(min_length=2, max_length=2)]
NamesOrAll = Annotated[Names, BeforeValidator(lambda value: [ALL] * value if isinstance(value, bool) else value)]


class RuledOutGap(Section):
    attribute: str
    groups: Annotated[Cells, Field(min_length=1)]
    measures: Annotated[list[Compared], Listed, Field(min_length=1)]


class Policy(Section):
    models: Annotated[Names, Field(min_length=1)] | None = None
    min_auroc: Share | None = None
    min_sensitivity: Share | None = None
    min_ppv: Share | None = None
    max_false_positive_rate: Share | None = None
    observed_to_expected: Range | None = None
    calibration_slope: Range | None = None
    no_disparity: Names = []
    rule_out_gaps: Annotated[list[RuledOutGap], Listed] = []
    no_drift: bool = False
    card_sections: NamesOrAll = []

    @property
    def has_limits(self) -> bool:
        return any(value for name, value in self if name != "models")


class Approved(Section):
    path: Path
    digest: str | None = None
