"""The coordinator's side: it agrees the inputs, and combines the answers of every hospital, or else fails."""

from collections.abc import Callable, Mapping
from typing import TypeVar

import numpy as np
from pydantic import ValidationError
from scipy.special import logit

from generator.errors import InputError
from generator.federated import logistic
from generator.federated.boosting import scaled
from generator.federated.messages import (
    AgreedInput,
    Describe,
    Description,
    Differentiate,
    Grow,
    Message,
    Request,
    SharedModel,
    Slopes,
    Summary,
    Terms,
    Tree,
    Trees,
)
from generator.problems import printable, quote
from generator.progress import Progress
from generator.values import match_key

# It sends one text to all the hospitals, and returns each one's answer by its name. It raises if any is missing.
Exchange = Callable[[str], Mapping[str, str]]
Answer = TypeVar("Answer", bound=Message)
ROUNDS = 10
MOST_CUTS = 200


def train(exchange: Exchange, name: str, progress: Progress) -> SharedModel:
    progress("Agreeing the inputs")
    described = _ask(exchange, Describe(model=name), Description)
    terms, rows = _agreed_terms(described), sum(own.rows for own in described.values())
    inputs = [
        _agreed_input(feature, {hospital: own.inputs[feature] for hospital, own in described.items()}, rows, terms)
        for feature in terms.features
    ]
    intercept = float(logit(sum(own.cases for own in described.values()) / rows))
    progress("Training")
    if terms.train == "xgboost":
        trees: list[Tree] = []
        added: list[Tree] = []
        count = int(terms.params["n_estimators"])
        for batch in np.array_split(np.arange(count), min(ROUNDS, count)):
            grown = _ask(exchange, Grow(inputs=inputs, intercept=intercept, added=added, count=len(batch)), Trees)
            added = [scaled(tree, described[at].rows / rows) for at, own in grown.items() for tree in own.trees]
            trees += added
        return SharedModel(hospitals=list(described), inputs=inputs, intercept=intercept, trees=trees)

    def slopes_at(coefficients: list[float]) -> list[Slopes]:
        return list(_ask(exchange, Differentiate(inputs=inputs, coefficients=coefficients), Slopes).values())

    start = np.append(intercept, np.zeros(sum(agreed.width for agreed in inputs)))
    intercept, *coefficients = logistic.fit(slopes_at, start, 1 / terms.params["C"]).tolist()
    return SharedModel(hospitals=list(described), inputs=inputs, intercept=intercept, coefficients=coefficients)


def _ask(exchange: Exchange, request: Request, kind: type[Answer]) -> dict[str, Answer]:
    answers = {}
    for hospital, text in sorted(exchange(request.model_dump_json()).items()):
        try:
            answers[hospital] = kind.model_validate_json(text)
        except ValidationError:
            raise InputError(f"The answer of {quote(hospital)} cannot be read. Is its clinaudit this one?") from None
    return answers


def _agreed_terms(described: Mapping[str, Description]) -> Terms:
    (first, terms), *others = ((hospital, own.terms) for hospital, own in described.items())
    problems = [
        printable(f"`{key}` is {getattr(terms, key)} at {quote(first)}, but {value} at {quote(hospital)}.")
        for hospital, own in others
        for key, value in own
        if value != getattr(terms, key)
    ]
    if problems:
        raise InputError(*problems)
    return terms


def _agreed_input(name: str, summaries: Mapping[str, Summary], rows: int, terms: Terms) -> AgreedInput:
    texts = {hospital: own for hospital, own in summaries.items() if own.categories}
    numbers = {hospital: own for hospital, own in summaries.items() if own.known}
    blanks, is_linear = any(own.blanks for own in summaries.values()), terms.train == "logistic"
    if texts and numbers:
        raise InputError(
            f"{quote(name)} is a category at {quote(min(texts))}, but a number at {quote(min(numbers))}. Give it the "
            "same `kind` under [columns]."
        )
    if texts:
        spellings = sorted({category for own in texts.values() for category in own.categories}, reverse=True)
        categories = sorted({match_key(category): category for category in spellings}.values())
        return AgreedInput(name=name, blanks=blanks and is_linear, categories=categories)
    if not numbers:
        raise InputError(
            f"No hospital has enough people with the outcome, and without it, for any value of {quote(name)}. Leave "
            "it out, or merge its categories."
        )
    known, means, variances = np.array([(own.known, own.mean, own.variance) for own in numbers.values()]).T
    mean = np.average(means, weights=known)
    if is_linear:
        scale = np.sqrt(known @ (variances + (means - mean) ** 2) / rows)
        # A constant column's mean can miss it by a rounding error, which must not be scaled up.
        return AgreedInput(
            name=name, blanks=blanks, mean=mean, centre=mean, scale=scale if scale > 1e-12 * abs(mean) else 1
        )
    cuts = sorted({cut for own in numbers.values() for cut in own.cuts})
    return AgreedInput(name=name, blanks=blanks, mean=mean, cuts=cuts[:: 1 + len(cuts) // MOST_CUTS])
