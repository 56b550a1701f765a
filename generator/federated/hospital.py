"""A hospital's side: it answers the coordinator's requests, and writes each answer in its log before it is sent."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from textwrap import indent

from pydantic import ValidationError

from generator.errors import InputError
from generator.federated import logistic, screening
from generator.federated.boosting import Grower
from generator.federated.messages import (
    REQUESTS,
    AgreedInput,
    Count,
    Describe,
    Differentiate,
    Expect,
    Grow,
    Measure,
    Message,
    Receipt,
    Refusal,
    Refused,
    Relate,
    Request,
    SharedModel,
    Stop,
    Summed,
    Sums,
)
from generator.federated.rows import Rows
from generator.federated.saving import save
from generator.problems import printable, quote

ROUNDS_TO_AGREE = 6
PREAMBLE = (
    "Each indented block is one message, whole. Nothing else was sent but Flower's own signatures, signs of life and "
    "keys for masking, none of which depends on a patient."
)


class Stopped(InputError):
    """The coordinator has ended the run, and expects no answer."""


@dataclass
class Hospital:
    """It trains only the model `name`, or refuses to if it has no `rows` that it may use.

    `result` is set once the shared model has been saved in `out`, and `notes` then say how the rows were changed.
    """

    name: str
    rows: Rows | Refused
    out: Path
    log: Path
    result: SharedModel | None = None
    notes: list[str] = field(default_factory=list)
    _grower: Grower | None = None
    _answered: int = 0
    _columns: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._write(f"# Sent for the model {self.name}\n\n{PREAMBLE}")

    def answer(self, text: str) -> str:
        """Returns the very text to send. If it raises instead, the hospital leaves."""
        return self._answer(text, is_masked=False)

    def sums(self, text: str) -> list[float]:
        """Returns the sums to mask."""
        return Sums.model_validate_json(self._answer(text, is_masked=True)).flat

    def refuse(self, error: Exception) -> str:
        """Returns the text to send in place of an answer."""
        return self._record(error.refusal if isinstance(error, Refused) else Refusal(cause="request"))

    def _answer(self, text: str, is_masked: bool) -> str:
        if isinstance(self.rows, Refused):
            raise self.rows
        try:
            request = REQUESTS.validate_json(text)
        except ValidationError:
            raise InputError("The coordinator's request cannot be read. Is its clinaudit this one?") from None
        if isinstance(request, Summed) != is_masked:
            raise InputError(
                "The coordinator asked for sums without secure aggregation, or for something else with it."
            )
        return self._record(self._reply(self.rows, request))

    def _reply(self, rows: Rows, request: Request) -> Message:
        terms = rows.terms
        self._answered += 1
        if isinstance(request, Stop):
            raise Stopped(f"The coordinator stopped, and there is no model. {printable(request.reason)}")
        if isinstance(request, Describe):
            if request.model != self.name:
                problem = f"--model: the coordinator trains {quote(request.model)}, not {quote(self.name)}."
                raise Refused(problem, Refusal(cause="model"))
            return rows.describe()
        if [agreed.name for agreed in request.inputs] != terms.features:
            raise InputError("The coordinator asked about other inputs than the model's.")
        self._list_columns(request.inputs)
        if isinstance(request, SharedModel):
            return self._keep(rows, request)
        if isinstance(request, Grow) and terms.train == "xgboost":
            self._grower = self._grower or Grower(rows, request)
            if self._grower.grown + request.count <= terms.params["n_estimators"]:
                return self._grower.grow(request)
        elif isinstance(request, Expect) and self._grower:
            return self._grower.expect(request)
        elif terms.train == "logistic" and self._answered <= ROUNDS_TO_AGREE + logistic.MOST_ROUNDS:
            match request:
                case Relate():
                    self.rows = rows.within_reach(request.inputs)
                    return screening.relate(self.rows, request.inputs)
                case Count():
                    return screening.count(rows, request.inputs)
                case Measure():
                    return logistic.moments(rows, request.inputs)
                case Differentiate():
                    return logistic.slopes(rows, request)
        raise InputError("The coordinator asked for more than training this model takes.")

    def _keep(self, rows: Rows, model: SharedModel) -> Receipt:
        save(model, self.out)
        self.result = model
        self.notes = [printable(note) for note in dict.fromkeys([*model.notes, *rows.changes(model.inputs)])]
        listed = "\n".join(f"- {note}" for note in self.notes or ["None."])
        self._write(f"## Changes to the training rows, not sent\n\n{listed}")
        return Receipt()

    def _list_columns(self, inputs: list[AgreedInput]) -> None:
        columns = [printable(column) for agreed in inputs for column in agreed.columns]
        if columns != self._columns:
            self._columns = columns
            listed = "\n".join(f"{at}. {column}" for at, column in enumerate(columns))
            self._write(f"## The agreed columns\n\nIn a projection or gradient, the intercept comes first.\n\n{listed}")

    def _record(self, reply: Message) -> str:
        shown = indent(_laid_out(reply.model_dump(exclude_unset=True)), "    ")
        self._write(f"## {datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC\n\n{reply.__doc__}\n\n{shown}")
        return reply.model_dump_json(exclude_unset=True)

    def _write(self, text: str) -> None:
        with self.log.open("a", encoding="utf-8") as file:
            file.write(f"{text}\n\n")


def _laid_out(value: object, depth: int = 2) -> str:
    """Returns JSON with a line for each input, sum or tree."""
    if not (depth and value and isinstance(value, dict | list)):
        return json.dumps(value)
    if isinstance(value, dict):
        ends, lines = "{}", [f"{json.dumps(key)}: {_laid_out(part, depth - 1)}" for key, part in value.items()]
    else:
        ends, lines = "[]", [_laid_out(part, depth - 1) for part in value]
    return "\n".join([ends[0], indent(",\n".join(lines), "  "), ends[1]])
