"""One hospital's published figures for a model, and whether several hospitals' may be pooled."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import ndtri

from generator.audits.common.outcome_marks import marks_differ
from generator.core import formats
from generator.core.conclusions import GroupAnswer
from generator.core.tables import EVERYONE, NOT_SHOWN, PAIR, Row
from generator.errors import InputError
from generator.manifest import Manifest
from generator.pooling.tables import Key, Mismatch
from generator.problems import quote
from generator.stats.rounding import STEP
from generator.study.audit_settings import Materiality

ALL = (EVERYONE, EVERYONE)
ANSWER_FIGURES = ["shift", "low", "high", "missed_at_most", "n", "observed", "rate_at_same_score"]
OUTCOME_SETTINGS = ("top", "above", "within_hours", "follow_up.horizon", "follow_up.unit")
# No audit has a figure near this, and its square is still a number.
LARGEST = 1e12


class Figure(Row):
    """A row of a hospital's `metrics`."""

    attribute: str
    group: str
    metric: str
    estimate: float
    low: float
    high: float
    n: float
    events: float


@dataclass(frozen=True, eq=False)
class Hospital:
    """A hospital is one organisation's audit of a model: its manifest, and four of its tables as it published them."""

    organisation: str
    model: str
    manifest: Manifest
    answers: pd.DataFrame
    metrics: pd.DataFrame
    models: pd.DataFrame
    sizes: pd.DataFrame
    outcome_label: str = ""

    @cached_property
    def figures(self) -> dict[Key, dict[str, Figure]]:
        rows = self._own(self.metrics, ["attribute", "group", "metric"], ["estimate", "low", "high", "n", "events"])
        figures: dict[Key, dict[str, Figure]] = {}
        for row in Figure.read(rows):
            figures.setdefault((row.attribute, row.group), {})[row.metric] = row
        return figures

    @cached_property
    def group_answers(self) -> dict[Key, GroupAnswer]:
        rows = self._own(self.answers, ["attribute", "group", "answer", "cause", "reason"], ANSWER_FIGURES)
        return {(row.attribute, row.group): row for row in GroupAnswer.read(rows)}

    @cached_property
    def groups(self) -> list[Key]:
        """Everyone and each named group. A hospital's own sites have no metrics, and are not among them."""
        return [key for key in self.figures if PAIR not in key[0] and key[1] != NOT_SHOWN]

    def size(self, key: Key) -> tuple[float, float]:
        """A group's patients, and those of them who had the outcome."""
        row = next(iter(self.figures.get(key, {}).values()), None)
        return (row.n, row.events) if row else (math.nan, math.nan)

    def estimate(self, key: Key, metric: str) -> float:
        row = self.figures.get(key, {}).get(metric)
        return row.estimate if row else math.nan

    @cached_property
    def rows_per_person(self) -> float:
        rows = self._own(self.sizes, ["attribute"], ["n", "people"])
        rows = rows[(rows["attribute"] == EVERYONE) & (rows["people"] > 0)]
        return float(np.fmax((rows["n"] / rows["people"]).max(), 1))

    @cached_property
    def separation(self) -> float:
        """How many standard deviations the cases' scores lie above the others', if scores are normal."""
        return math.sqrt(2) * float(ndtri(np.clip(np.nan_to_num(self.estimate(ALL, "auroc"), nan=0.5), 0.01, 0.99)))

    @cached_property
    def passed_on(self) -> float:
        """The share of a shift at each score that shows in a whole group's log-odds: the variance that scores leave."""
        rate = np.clip(np.nan_to_num(self.estimate(ALL, "prevalence")), 0, 1)
        return float(1 / (1 + rate * (1 - rate) * self.separation**2))

    def score_gap(self, key: Key) -> float:
        """How much higher a group's log-odds are than everyone else's by its scores, as its flag rate tells."""
        (n, _), (everyone, _), own = self.size(key), self.size(ALL), self.estimate(key, "flag_rate")
        others = (everyone * self.estimate(ALL, "flag_rate") - n * own) / (everyone - n) if n < everyone else math.nan
        if not (0 < own < 1 and 0 < others < 1):
            return math.nan
        return float(ndtri(own) - ndtri(others)) * self.separation * math.sqrt(self.passed_on)

    def step(self, rows: float, influence: float) -> float:
        """The step in which a statistic of so many rows was rounded."""
        return influence * max(STEP / max(rows, STEP), 0.001) if self.manifest.edition == "public" else 0.0

    @property
    def margins(self) -> Materiality:
        given = {name: self._setting(f"materiality.{name}") for name in Materiality.model_fields}
        try:
            return Materiality.model_validate({name: float(text) for name, text in given.items() if text})
        except ValueError:
            raise InputError(f"The audit of {quote(self.organisation)} has an unreadable `materiality`.") from None

    @property
    def outcome(self) -> str:
        name = self._facts["outcome"]
        given = {key: self._setting(f"outcomes.{name}.{key}").removesuffix(".0") for key in OUTCOME_SETTINGS}
        details = [f"{key} = {quote(text)}" for key, text in given.items() if text]
        return quote(name) + (f" with {formats.listing(details)}" if details else "")

    @property
    def outcome_marks(self) -> str:
        return self._facts["outcome_marks"]

    @property
    def flag_rule(self) -> str:
        facts = self._facts
        side = "lowest" if facts["direction"].startswith("lower") else "highest"
        if facts["flag_top"] > 0:
            return f"the {side} {100 * facts['flag_top']:g}%"
        return f"the {side} scores, from {facts['threshold']:g}"

    @property
    def has_risks(self) -> bool:
        return self._facts["probabilities"].lower() == "true"

    @property
    def is_coarse(self) -> bool:
        return self._facts["coarse"].lower() == "true"

    def is_same_audit(self, other: "Hospital") -> bool:
        """Whether the two have the same figures, or are two editions of one audit."""
        ours, theirs = self.manifest.provenance, other.manifest.provenance
        if ours.published_sha256 and ours.published_sha256 == theirs.published_sha256:
            return True
        if ours.rows_sha256 and ours.cohort_sha256 == theirs.cohort_sha256:
            return True
        return repr(self.figures.get(ALL)) == repr(other.figures.get(ALL))

    def _setting(self, name: str) -> str:
        return self.manifest.provenance.settings.get(name, "")

    @cached_property
    def _facts(self) -> pd.Series:
        words = ["outcome", "outcome_marks", "direction", "probabilities", "coarse"]
        rows = self._own(self.models, words, ["flag_top", "threshold"])
        if rows.empty:
            raise InputError(f"The audit of {quote(self.organisation)} gives no outcome for {quote(self.model)}.")
        return rows.iloc[0]

    def _own(self, table: pd.DataFrame, words: list[str], numbers: list[str]) -> pd.DataFrame:
        """The model's rows. An older site lacks some columns, and what is no ordinary number counts as absent."""
        table = table.reindex(columns=["model", *words, *numbers])
        table = table[table["model"] == self.model]
        figures = table[numbers].apply(pd.to_numeric, errors="coerce").astype(float)
        text = table[words].astype(object).where(table[words].notna(), "").astype(str)
        return pd.concat([text, figures.where(np.abs(figures) < LARGEST)], axis=1)


def refuse_unlike(hospitals: Sequence[Hospital], same_outcome: bool) -> None:
    """Raises unless the audits are of different patients, and mean the same by an outcome, a flag and a score.

    With `same_outcome`, the user has vouched that the values which count as the outcome differ only in their coding.
    """
    traits: dict[str, Callable[[Hospital], str]] = {
        "outcome": lambda own: own.outcome,
        "flag rule": lambda own: own.flag_rule,
        "scale": lambda own: "risks" if own.has_risks else "ranks",
    }
    for first, second in combinations(hospitals, 2):
        one, other = quote(first.organisation), quote(second.organisation)
        opening = f"Cannot pool the model {quote(first.model)}:"
        labels = first.outcome_label, second.outcome_label
        if all(labels) and labels[0].casefold() != labels[1].casefold():
            raise InputError(
                f"{opening} its outcome is {quote(labels[0])} at {one}, but {quote(labels[1])} at {other}. "
                "If they are one outcome, give it the same `label`. If not, give the two models different names."
            )
        for name, trait in traits.items():
            if trait(first) != trait(second):
                raise InputError(
                    f"{opening} its {name} is {trait(first)} at {one}, but {trait(second)} at {other}. "
                    "Audit it with the same settings, or give the two models different names."
                )
        if not same_outcome and marks_differ(first.outcome_marks, second.outcome_marks):
            raise InputError(
                f"{opening} {one} and {other} count different values as its outcome. Compare their `positive` or "
                f"`event` settings. If they only code one outcome differently, add `--same-outcome {first.model}`."
            )
        if first.organisation == second.organisation or first.is_same_audit(second):
            raise InputError(f"{opening} {one} and {other} are the same audit, which would count twice. Leave one out.")


def mismatches(hospitals: Sequence[Hospital]) -> Iterator[Mismatch]:
    """Yields each attribute that some hospitals lack, and each group that some of those with its attribute lack."""
    groups = list(dict.fromkeys(key for own in hospitals for key in own.groups))
    for attribute in dict.fromkeys(attribute for attribute, _ in groups):
        having = [own for own in hospitals if any(key[0] == attribute for key in own.groups)]
        if lacking := [own.organisation for own in hospitals if own not in having]:
            yield Mismatch(attribute, "", [own.organisation for own in having], lacking)
        for key in (key for key in groups if key[0] == attribute):
            if lacking := [own.organisation for own in having if key not in own.groups]:
                yield Mismatch(*key, [own.organisation for own in having if key in own.groups], lacking)
