"""The terms and inputs on which the hospitals agree, from their descriptions."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from generator.errors import InputError
from generator.federated.messages import AgreedInput, Description, Terms
from generator.problems import printable, quote
from generator.stats.rounding import FEWEST_PEOPLE
from generator.values import match_key

MOST_CUTS = 200


def agreed_terms(described: Mapping[str, Description]) -> Terms:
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


def agreed_inputs(described: Mapping[str, Description]) -> list[AgreedInput]:
    return [_agreed_input(name, described) for name in next(iter(described.values())).inputs]


def _agreed_input(name: str, described: Mapping[str, Description]) -> AgreedInput:
    summaries = {hospital: own.inputs[name] for hospital, own in described.items()}
    texts = {hospital: own for hospital, own in summaries.items() if own.categories}
    numbers = {hospital: own for hospital, own in summaries.items() if own.usual is not None}
    blanks = any(own.blanks for own in summaries.values())
    is_linear = all(own.terms.train == "logistic" for own in described.values())
    if texts and numbers:
        raise InputError(
            f"{quote(name)} is a category at {quote(min(texts))}, but a number at {quote(min(numbers))}. Give it the "
            "same `kind` under [columns]."
        )
    if texts:
        spellings = sorted({category for own in texts.values() for category in own.categories}, reverse=True)
        spelling = {match_key(category): category for category in spellings}
        if not is_linear:
            return AgreedInput(name=name, blanks=False, categories=sorted(spelling.values()))
        votes = Counter[str]()
        for hospital, own in texts.items():
            votes[spelling[match_key(own.categories[0])]] += described[hospital].rows
        return AgreedInput(
            name=name, blanks=blanks, categories=sorted(spelling.values()), commonest=votes.most_common(1)[0][0]
        )
    if not numbers:
        raise InputError(
            f"No hospital has enough people with a value of {quote(name)}: a category needs {FEWEST_PEOPLE}, and a "
            f"number {2 * FEWEST_PEOPLE}. Leave it out, or merge its categories."
        )
    # A value between the usual ones, such as an age of 64.37, would count the blanks in a sum's decimal places.
    usual = float(np.quantile(np.array([own.usual for own in numbers.values()]), 0.5, method="lower"))
    if not is_linear:
        cuts = sorted({cut for own in numbers.values() for cut in own.cuts})
        return AgreedInput(name=name, blanks=blanks, fill=usual, cuts=cuts[:: 1 + len(cuts) // MOST_CUTS])
    # On this rough scale, a number with two values is 0 for the usual one and 1 for the other.
    farthest = max((end - usual for own in numbers.values() for end in (own.low, own.high)), key=abs)
    return AgreedInput(name=name, blanks=blanks, fill=usual, centre=usual, scale=farthest or 1)
