"""Divides the cohort's rows by group, and gathers each group's figures into tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, compress
from typing import Any

import numpy as np
import pandas as pd

from generator.cohort.cohort import Attribute, Cohort
from generator.core.outcomes import Outcome
from generator.core.tables import EVERYONE, PAIR
from generator.models.model import Model
from generator.stats.grouped_rows import GroupedRows
from generator.stats.intervals import Estimate
from generator.stats.measures import Sample

Block = dict[str, np.ndarray]


@dataclass(frozen=True)
class Partition:
    """Some of the cohort's rows, divided by one attribute, by a pair of them, or not at all."""

    attributes: tuple[str, ...]
    members: list[tuple[str, ...]]  # each cell's group in each attribute
    reference: int
    cells: GroupedRows

    @property
    def name(self) -> str:
        return PAIR.join(self.attributes) or EVERYONE

    @property
    def groups(self) -> list[str]:
        return [PAIR.join(member) or EVERYONE for member in self.members]

    def block(self, model: str, **columns: Any) -> Block:
        keys = {"model": model, "attribute": self.name, "group": np.array(self.groups, dtype=object)}
        return block_of(keys, self.cells, columns)

    def frame(self, model: str, **columns: Any) -> pd.DataFrame:
        return pd.DataFrame(self.block(model, **columns))


def block_of(keys: dict[str, Any], cells: GroupedRows, columns: dict[str, Any]) -> Block:
    """Returns rows for `tabulate`. A column holds one value, or the same number of consecutive rows for each cell.

    A key holds one value, or one for each cell.
    """
    length = max(len(values) for values in columns.values() if np.ndim(values))
    keys = {name: np.repeat(own, length // cells.count) if np.ndim(own) else own for name, own in keys.items()}
    return {name: own if np.ndim(own) else _repeated(own, length) for name, own in (keys | columns).items()}


def _repeated(value: Any, length: int) -> np.ndarray:
    return np.array([value], dtype=object if isinstance(value, str) else None).repeat(length)


def joined(blocks: Sequence[Block]) -> Block:
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def tabulate(blocks: Sequence[Block]) -> pd.DataFrame:
    """Joins blocks into one table. A frame for each would cost more than the statistics of a small study."""
    return pd.DataFrame(joined(blocks))


def partitions(
    cohort: Cohort, rows: np.ndarray, *, outcome: Outcome | None = None, pairs: bool = False, only: str = ""
) -> Iterator[Partition]:
    """Yields the chosen rows as a whole, then by each attribute, then by each pair. `only` names the one attribute.

    Rows that were chosen because their `outcome` is known, as evaluated rows are, take its weights.
    """
    weights, people = (outcome or cohort).weights.compress(rows), repeated_people(cohort, rows)
    attributes = [cohort.attributes[only]] if only else list(cohort.attributes.values())
    for count in (0, 1, 2) if pairs else (0, 1):
        for chosen in combinations(attributes, count):
            yield _partition(chosen, rows, weights, people)


def evaluation_partitions(model: Model, *, pairs: bool = False) -> Iterator[Partition]:
    return partitions(model.cohort, model.evaluated, outcome=model.outcome, pairs=pairs)


def _partition(
    attributes: tuple[Attribute, ...], rows: np.ndarray, weights: np.ndarray, people: np.ndarray | None
) -> Partition:
    codes, reference, is_whole = np.zeros(len(weights), dtype=np.intp), 0, len(weights) == len(rows)
    members: list[tuple[str, ...]] = [()]
    for attribute in attributes:
        codes *= len(attribute.groups)
        codes += attribute.codes if is_whole else attribute.codes.compress(rows)
        reference = reference * len(attribute.groups) + attribute.reference
        members = [(*member, group) for member in members for group in attribute.groups]
    if len(attributes) > 1:
        kept = np.bincount(codes, minlength=len(members)) > 0
        kept[reference] = True
        if not kept.all():
            places = np.cumsum(kept) - 1
            codes, reference, members = places.take(codes), places[reference], list(compress(members, kept))
    names = tuple(attribute.name for attribute in attributes)
    return Partition(names, members, int(reference), GroupedRows(codes, len(members), weights, people))


def scored_cells(model: Model, partition: Partition, cohort: Cohort | None = None) -> tuple[GroupedRows, np.ndarray]:
    """Returns the partition's cells with the censored rows put back, and which of the cohort's rows are in them."""
    cohort, rows = cohort or model.cohort, model.scored.copy()
    attributes = tuple(cohort.attributes[name] for name in partition.attributes)
    whole = _partition(attributes, rows, model.scored_weights[rows], repeated_people(cohort, rows))
    places = {member: place for place, member in enumerate(partition.members)}
    # A pair of groups in which every row is censored has no cell.
    codes = np.array([places.get(member, -1) for member in whole.members])[whole.cells.codes]
    rows[rows] = codes >= 0
    return GroupedRows(codes[codes >= 0], len(places), model.scored_weights[rows], repeated_people(cohort, rows)), rows


def flag_rates(model: Model, partition: Partition, cohort: Cohort | None = None) -> Estimate:
    """Returns each cell's flag rate. It needs no outcome, so censored rows count for themselves."""
    cells, rows = scored_cells(model, partition, cohort)
    return cells.rate(model.flagged[rows])


def repeated_people(cohort: Cohort, rows: np.ndarray) -> np.ndarray | None:
    if cohort.people.max(initial=-1) + 1 == len(cohort):
        return None
    people = cohort.people[rows]
    return people if np.bincount(people).max(initial=0) > 1 else None


def evaluation_sample(model: Model) -> Sample:
    return sample_of(model, model.evaluated)


def sample_of(model: Model, rows: np.ndarray) -> Sample:
    return Sample(
        outcome=model.outcome.values[rows],
        scores=model.scores[rows],
        flagged=model.flagged[rows].astype(float),
        weights=model.outcome.weights[rows],
        people=repeated_people(model.cohort, rows),
        probabilities=model.probabilities,
    )
