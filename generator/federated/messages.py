"""Everything that passes between a hospital and the coordinator. Each side checks what it receives against these."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter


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
    """A summary describes one input at one hospital. It has neither `categories` nor `known` if it is always blank."""

    blanks: bool
    categories: list[str] = []
    known: int = 0
    mean: float = 0
    variance: float = 0
    cuts: list[float] = []


class Description(Message):
    """The counts of training rows and cases, and each input's categories, or its mean, variance and round cuts."""

    terms: Terms
    rows: int = Field(gt=0)
    cases: int = Field(gt=0)
    inputs: dict[str, Summary]


class AgreedInput(Message):
    """An input as every hospital encodes it. A blank number becomes the `mean`."""

    name: str
    blanks: bool
    categories: list[str] = []
    mean: float = 0
    centre: float = 0
    scale: float = Field(default=1, gt=0)
    cuts: list[float] = []

    @property
    def columns(self) -> list[str]:
        """It has a column for the number or for each category, and then one that marks blanks."""
        own = [f"{self.name} is {category}" for category in self.categories] or [self.name]
        return [*own, f"{self.name} is blank"] if self.blanks else own

    @property
    def width(self) -> int:
        return len(self.columns)


class Tree(Message):
    """A node sends rows whose `column` is under the `cut` to `below`, and others to `above`. A leaf has neither."""

    people: int  # rounded
    value: float = 0
    column: int = Field(default=0, ge=0)
    cut: float = 0
    below: "Tree | None" = None
    above: "Tree | None" = None


class Trees(Message):
    """Trees that were grown at the hospital, with agreed cuts and rounded counts."""

    trees: list[Tree]


class Slopes(Message):
    """The loss, gradient and Hessian, each summed over the training rows. A cell that is withheld is null."""

    loss: float
    gradient: list[float]
    hessian: list[list[float | None]]


class Receipt(Message):
    """A receipt, which holds nothing."""


class Describe(Message):
    step: Literal["describe"] = "describe"
    model: str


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


class SharedModel(Message):
    """The result, as numbers, from which each side writes the file. It has `coefficients` or else `trees`."""

    step: Literal["keep"] = "keep"
    hospitals: list[str]
    inputs: list[AgreedInput]
    intercept: float
    coefficients: list[float] = []
    trees: list[Tree] = []


class Stop(Message):
    step: Literal["stop"] = "stop"
    reason: str


Request = Describe | Differentiate | Grow | SharedModel | Stop
REQUESTS: TypeAdapter[Request] = TypeAdapter(Annotated[Request, Field(discriminator="step")])
