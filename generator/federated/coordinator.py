"""The coordinator's side: it combines the answers of every hospital, or else fails."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Protocol, TypeVar

import numpy as np
from pydantic import ValidationError
from scipy.special import logit

from generator.errors import InputError
from generator.federated import logistic, screening
from generator.federated.agreement import agreed_inputs, agreed_terms
from generator.federated.boosting import scaled
from generator.federated.messages import (
    AgreedInput,
    Count,
    Describe,
    Description,
    Expect,
    Grow,
    Measure,
    Message,
    Relate,
    Relations,
    Request,
    SharedModel,
    Summed,
    Tree,
    Trees,
)
from generator.problems import quote
from generator.progress import Progress

Answer = TypeVar("Answer", bound=Message)
ROUNDS = 10


class Hospitals(Protocol):
    """Each method sends one text to all the hospitals, and raises if any does not answer."""

    def exchange(self, text: str) -> Mapping[str, str]:
        """Returns each hospital's answer, by its name."""

    def total(self, text: str) -> np.ndarray:
        """Returns the total of their sums, and nothing of any one hospital's."""


def train(hospitals: Hospitals, name: str, progress: Progress) -> SharedModel:
    described = _ask(hospitals, Describe(model=name), Description)
    progress("Training")
    terms = agreed_terms(described)
    rows, cases = sum(own.rows for own in described.values()), sum(own.cases for own in described.values())
    start = SharedModel(hospitals=list(described), inputs=agreed_inputs(described), intercept=logit(cases / rows))
    if terms.train == "logistic":
        return _regressed(hospitals, start, 1 / terms.params["C"])
    shares = {hospital: own.rows / rows for hospital, own in described.items()}
    return _boosted(hospitals, start, int(terms.params["n_estimators"]), shares, cases)


def _regressed(hospitals: Hospitals, start: SharedModel, penalty: float) -> SharedModel:
    total = partial(_total, hospitals)

    def ask(inputs: list[AgreedInput]) -> tuple[Iterable[Relations], np.ndarray]:
        return _ask(hospitals, Relate(inputs=inputs), Relations).values(), total(Count(inputs=inputs))

    inputs, notes = screening.screened(start.inputs, ask)
    inputs = logistic.standardised(inputs, total(Measure(inputs=inputs)))
    intercept, *coefficients = logistic.fit(total, inputs, start.intercept, penalty).tolist()
    return start.model_copy(
        update={"inputs": inputs, "intercept": intercept, "coefficients": coefficients, "notes": notes}
    )


def _boosted(hospitals: Hospitals, start: SharedModel, count: int, shares: dict[str, float], cases: int) -> SharedModel:
    trees, added = list[Tree](), list[Tree]()
    for batch in np.array_split(np.arange(count), min(ROUNDS, count)):
        request = Grow(inputs=start.inputs, intercept=start.intercept, added=added, count=len(batch))
        added = [scaled(tree, shares[at]) for at, own in _ask(hospitals, request, Trees).items() for tree in own.trees]
        trees += added
    # Averaging log-odds leaves the risks a little low.
    expected, variance = _total(hospitals, Expect(inputs=start.inputs, added=added)).tolist()
    return start.model_copy(update={"intercept": start.intercept + (cases - expected) / variance, "trees": trees})


def _total(hospitals: Hospitals, request: Summed) -> np.ndarray:
    return hospitals.total(request.model_dump_json())


def _ask(hospitals: Hospitals, request: Request, kind: type[Answer]) -> dict[str, Answer]:
    answers = {}
    for hospital, text in sorted(hospitals.exchange(request.model_dump_json()).items()):
        try:
            answers[hospital] = kind.model_validate_json(text)
        except ValidationError:
            raise InputError(f"The answer of {quote(hospital)} cannot be read. Is its clinaudit this one?") from None
    return answers
