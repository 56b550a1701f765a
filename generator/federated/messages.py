"""Everything that passes between a hospital and the coordinator. Each side checks what it receives against these."""

from itertools import accumulate, pairwise
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from generator.errors import InputError
from generator.problems import quote


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Terms(Message):
    """The terms are the parts of their study files on which all hospitals must agree."""

    clinaudit: str
    train: Literal["logistic", "xgboost"]
    features: list[str]
    outcome: str
    above: float | None
    params: dict[str, float]


class Summary(Message):
    """A summary describes one input at one hospital. It has neither `categories` nor `usual` if few people have any."""

    blanks: bool
    categories: list[str] = []  # the commonest comes first
    usual: float | None = None
    low: float = 0
    high: float = 0
    cuts: list[float] = []


class Description(Message):
    """Rounded counts of training rows and cases, and each input's common categories, or its round median and range."""

    terms: Terms
    rows: int = Field(gt=0)
    cases: int = Field(gt=0)
    inputs: dict[str, Summary]


class AgreedInput(Message):
    """An input as every hospital encodes it.

    A blank number becomes `fill`. The `merged` categories count as the `commonest`, and so does a blank category unless
    `blanks` gives it a column. A category that is in neither list is a blank.
    """

    name: str
    blanks: bool
    categories: list[str] = []
    merged: list[str] = []
    commonest: str = ""
    is_used: bool = True  # of a number
    fill: float = 0
    centre: float = 0
    scale: float = 1
    cuts: list[float] = []

    @property
    def columns(self) -> list[str]:
        """It has a column for the number or for each category, and then one that marks blanks."""
        own = [f"{self.name} is {category}" for category in self.categories]
        if not own and self.is_used:
            own = [self.name]
        return [*own, f"{self.name} is blank"] if self.blanks else own

    @property
    def width(self) -> int:
        return len(self.columns)


def spans(inputs: list[AgreedInput]) -> list[range]:
    """Returns the places of each input's columns, after the intercept's."""
    return [range(*ends) for ends in pairwise(accumulate((agreed.width for agreed in inputs), initial=1))]


class Tree(Message):
    """A node sends rows whose `column` is under the `cut` to `below`, and others to `above`. A leaf has neither."""

    people: int  # rounded
    value: float = 0
    column: int = Field(default=0, ge=0)
    cut: float = 0
    below: "Tree | None" = None
    above: "Tree | None" = None


class Trees(Message):
    """Trees that were grown here from blurred totals, with agreed cuts and rounded counts of people."""

    trees: list[Tree]


class Relations(Message):
    """Which agreed columns follow from others for nearly everyone here, as a projection. No outcome is used."""

    projection: list[list[float]]


class Sums(Message):
    """Sums over the training rows. They were masked, so the coordinator saw only their total over all hospitals."""

    values: dict[str, list[float]]

    @property
    def flat(self) -> list[float]:
        return [value for part in self.values.values() for value in part]


class Refusal(Message):
    """A refusal. Its cause is one of a fixed few, since an error's own words could quote a value."""

    cause: Literal["few", "identifying", "model", "request"]
    input: str = ""

    @property
    def reason(self) -> str:
        return {
            "few": "its training rows have too few people with the outcome, or without it",
            "identifying": f"the input {quote(self.input)} looks like a code, a place or a date there",
            "model": "it joined to train another model",
            "request": "a request did not fit its study, or it could not write its files. Its own terminal says which",
        }[self.cause]


class Refused(InputError):
    """The problem is shown at the hospital. Only the `refusal` is sent."""

    def __init__(self, problem: str, refusal: Refusal) -> None:
        super().__init__(problem)
        self.refusal = refusal


class Receipt(Message):
    """A receipt, which holds nothing."""


class Describe(Message):
    step: Literal["describe"] = "describe"
    model: str


class Relate(Message):
    step: Literal["relate"] = "relate"
    inputs: list[AgreedInput]


class Count(Message):
    step: Literal["count"] = "count"
    inputs: list[AgreedInput]


class Measure(Message):
    step: Literal["measure"] = "measure"
    inputs: list[AgreedInput]


class Differentiate(Message):
    step: Literal["differentiate"] = "differentiate"
    inputs: list[AgreedInput]
    coefficients: list[float]  # the intercept comes first


class Grow(Message):
    step: Literal["grow"] = "grow"
    inputs: list[AgreedInput]
    intercept: float
    added: list[Tree]  # to the shared model, since the last request
    count: int = Field(gt=0)


class Expect(Message):
    step: Literal["expect"] = "expect"
    inputs: list[AgreedInput]
    added: list[Tree]


class SharedModel(Message):
    """The result, as numbers, from which each side writes the file. It has `coefficients` or else `trees`."""

    step: Literal["keep"] = "keep"
    hospitals: list[str]
    inputs: list[AgreedInput]
    intercept: float
    coefficients: list[float] = []
    trees: list[Tree] = []
    notes: list[str] = []


class Stop(Message):
    step: Literal["stop"] = "stop"
    reason: str


# These are answered only under secure aggregation.
Summed = Count | Measure | Differentiate | Expect
Request = Describe | Relate | Summed | Grow | SharedModel | Stop
REQUESTS: TypeAdapter[Request] = TypeAdapter(Annotated[Request, Field(discriminator="step")])
