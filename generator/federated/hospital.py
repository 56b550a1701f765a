"""A hospital's side: it answers the coordinator's requests, and writes each answer in its log before it is sent."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from generator.errors import InputError
from generator.federated import logistic
from generator.federated.boosting import Grower
from generator.federated.messages import (
    REQUESTS,
    Describe,
    Differentiate,
    Grow,
    Message,
    Receipt,
    Request,
    SharedModel,
    Stop,
)
from generator.federated.rows import Rows
from generator.federated.saving import save
from generator.problems import printable, quote

# It is the same whatever went wrong, since an error's own words could quote a value.
REFUSAL = "The hospital refused the request."


@dataclass
class Hospital:
    """It trains only the model `name`. `result` is set once the shared model has been saved in `out`."""

    name: str
    rows: Rows
    out: Path
    log: Path
    result: SharedModel | None = None
    _grower: Grower | None = None
    _answered: int = 0

    def __post_init__(self) -> None:
        notes = [f"- {printable(note)}" for note in self.rows.notes]
        heading = f"# Sent for the model {self.name}"
        self._write("\n".join([heading, "", "Changes to the training rows, not sent:", "", *(notes or ["- None."])]))

    def answer(self, text: str) -> str:
        """Returns the very text to send. If it raises instead, `REFUSAL` is sent, and the hospital leaves."""
        try:
            reply = self._reply(REQUESTS.validate_json(text))
        except Exception as error:
            self._record("A refusal.", REFUSAL)
            if isinstance(error, InputError | OSError):
                raise
            raise InputError(f"The coordinator's request does not fit this study ({type(error).__name__}).") from None
        sent = reply.model_dump_json(exclude_unset=True)
        self._record(str(reply.__doc__), sent)
        return sent

    def _reply(self, request: Request) -> Message:
        terms = self.rows.terms
        self._answered += 1
        if isinstance(request, Stop):
            raise InputError(f"The coordinator stopped, and there is no model. {printable(request.reason)}")
        if isinstance(request, Describe):
            if request.model != self.name:
                raise InputError(f"--model: the coordinator trains {quote(request.model)}, not {quote(self.name)}.")
            return self.rows.describe()
        if [agreed.name for agreed in request.inputs] != terms.features:
            raise InputError("The coordinator asked about other inputs than the model's.")
        if self._answered == 2:
            columns = enumerate(column for agreed in request.inputs for column in agreed.columns)
            listed = "\n".join(f"{at}. {printable(column)}" for at, column in columns)
            self._write(f"The agreed columns, which follow the intercept in a gradient:\n\n{listed}")
        if isinstance(request, SharedModel):
            save(request, self.out)
            self.result = request
            return Receipt()
        if isinstance(request, Differentiate) and terms.train == "logistic":
            if self._answered <= 1 + logistic.MOST_ROUNDS:
                return logistic.slopes(self.rows, request)
        elif isinstance(request, Grow) and terms.train == "xgboost":
            self._grower = self._grower or Grower(self.rows, request)
            if self._grower.grown + request.count <= terms.params["n_estimators"]:
                return self._grower.grow(request)
        raise InputError("The coordinator asked for more than training this model takes.")

    def _record(self, about: str, sent: str) -> None:
        self._write(f"## {datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC\n\n{about}\n\n    {sent}")

    def _write(self, text: str) -> None:
        with self.log.open("a", encoding="utf-8") as file:
            file.write(f"{text}\n\n")
