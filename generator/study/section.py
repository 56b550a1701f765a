"""What the sections of a study are made of."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from generator.values import Cell

Share = Annotated[float, Field(gt=0, lt=1)]
# A lone value stands for a list of one.
Listed = BeforeValidator(lambda value: [value] if isinstance(value, Cell | dict) else value)
Cells = Annotated[list[Cell], Listed]
Names = Annotated[list[str], Listed]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
