"""Which columns a logistic regression may have, decided before any of their sums leaves a hospital.

The coordinator learns the total of every column over the cases, and so of every combination of columns. It keeps only
columns of which each combination rests on 13 people at some hospital. Each contrast, which is a level of an input or
the difference of two, must also have 13 cases and 13 others at all hospitals together.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import combinations

import numpy as np

from generator.errors import InputError
from generator.federated import isolation
from generator.federated.messages import AgreedInput, Relations, Sums, spans
from generator.federated.rows import UNMARKED, Rows
from generator.problems import quote, quote_some
from generator.stats.rounding import FEWEST_PEOPLE

MEAN_BLUR = 1.5
WHY = "since the sums would otherwise tell of too few people, or it repeats other inputs"
# It returns each hospital's `relate`, and the total of their `count`.
Ask = Callable[[list[AgreedInput]], tuple[Iterable[Relations], np.ndarray]]


def relate(rows: Rows, inputs: list[AgreedInput]) -> Relations:
    """A hospital's part."""
    return Relations(projection=(isolation.relations(rows.design(inputs), rows.people).round(9) + 0.0).tolist())


def count(rows: Rows, inputs: list[AgreedInput]) -> Sums:
    """A hospital's part: at least how many cases and others each contrast has, up to 13.

    One of fewer than 13 people has none. Each count is lowered by a secret amount that has no limit, so a small
    total does not tell the true one.
    """
    design, counts = np.asfortranarray(rows.design(inputs)), []
    for contrast in _contrasts(*_levels(inputs)):
        has = np.abs(design[:, contrast != 0] @ contrast[contrast != 0]) > 1e-9
        is_enough = rows.count(has) >= FEWEST_PEOPLE
        counts.append([rows.count(has & (rows.outcome == kind)) if is_enough else 0 for kind in (1, 0)])
    blur = rows.random(inputs).geometric(1 / (1 + MEAN_BLUR), (len(counts), 2)) - 1
    cases, others = np.clip(np.array(counts) - blur, 0, FEWEST_PEOPLE).T.tolist()
    among = "in each category, and then in each difference of two: lowered, and at most 13"
    return Sums(values={f"cases {among}": cases, f"others {among}": others})


def _levels(inputs: list[AgreedInput]) -> tuple[np.ndarray, np.ndarray]:
    """Returns the combination of columns that marks each level of an input, and each pair of levels of two inputs."""
    unit, levels, owners = np.eye(spans(inputs)[-1].stop), list[np.ndarray](), list[str]()
    for agreed, span in zip(inputs, spans(inputs), strict=True):
        own = list(unit[span]) if agreed.categories else [*unit[span], unit[0] - unit[span].sum(axis=0)]
        levels += own
        owners += [agreed.name] * len(own)
    pairs = [(one, other) for one, other in combinations(range(len(levels)), 2) if owners[one] != owners[other]]
    return np.array(levels), np.array(pairs, dtype=int).reshape(-1, 2)


def _contrasts(levels: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    return np.vstack([levels, levels[pairs[:, 0]] - levels[pairs[:, 1]]])


def screened(inputs: list[AgreedInput], ask: Ask) -> tuple[list[AgreedInput], list[str]]:
    """The coordinator's part. It returns the inputs without the columns that must go, and a note on each loss.

    Categories that cannot stand alone are tried once more together, as blanks.
    """
    passed = _passed(inputs, *ask(inputs))
    if any(agreed.merged for agreed in passed):
        pooled = [
            after.model_copy(update={"merged": [], "blanks": True}) if after.merged else before
            for before, after in zip(inputs, passed, strict=True)
        ]
        passed = _passed(pooled, *ask(pooled))
    return passed, [note for pair in zip(inputs, passed, strict=True) for note in _notes(*pair)]


def _passed(inputs: list[AgreedInput], related: Iterable[Relations], counts: np.ndarray) -> list[AgreedInput]:
    projections = np.array([own.projection for own in related])
    shares, vectors = np.linalg.eigh(projections.mean(axis=0))
    is_few = counts.reshape(2, -1).min(axis=0) < FEWEST_PEOPLE
    levels, pairs = _levels(inputs)
    # A level that goes takes no other with it.
    is_few[len(levels) :] &= ~is_few[pairs].any(axis=1)
    unsafe = np.vstack([vectors.T[shares > 1 - 1e-6], _contrasts(levels, pairs)[is_few], np.zeros(len(shares))])
    values, markers = [0], list[int]()
    for agreed, span in zip(inputs, spans(inputs), strict=True):
        # The commonest category is what is left of the intercept, so a category that goes joins it.
        own = agreed.categories or [agreed.name]
        values += [at for at, name in zip(span, own, strict=False) if name != agreed.commonest]
        markers += span[len(own) :]
    kept = isolation.independent(values + markers, unsafe)
    if kept[:1] != [0] or len(kept) == 1:
        raise InputError(
            f"No input can be used without telling of too few people. The largest hospital needs over {FEWEST_PEOPLE} "
            "training rows for each number and category, so give fewer inputs, or train on more rows."
        )
    return [_reduced(agreed, [at in kept for at in span]) for agreed, span in zip(inputs, spans(inputs), strict=True)]


def _reduced(agreed: AgreedInput, is_kept: list[bool]) -> AgreedInput:
    blanks = agreed.blanks and is_kept[-1]
    if not agreed.categories:
        return agreed.model_copy(update={"blanks": blanks, "is_used": is_kept[0]})
    kept = [name for name, keep in zip(agreed.categories, is_kept, strict=False) if keep or name == agreed.commonest]
    merged = [name for name in agreed.categories if name not in kept]
    return agreed.model_copy(update={"blanks": blanks, "categories": kept, "merged": merged})


def _notes(before: AgreedInput, after: AgreedInput) -> Iterator[str]:
    lost = [name for name in before.categories if name not in after.categories]
    pooled = [name for name in lost if after.blanks and name not in after.merged]
    if pooled:
        yield f"{after.name}: the model scores {quote_some(pooled, len(pooled))} and blanks alike, {WHY}."
    if merged := [name for name in lost if name not in pooled]:
        yield f"{after.name}: the model scores {quote_some(merged, len(merged))} as {quote(after.commonest)}, {WHY}."
    if not after.is_used:
        yield f"{after.name}: the model gives it no weight, {WHY}."
    if before.blanks and not after.blanks:
        yield f"{after.name}: {UNMARKED}."
