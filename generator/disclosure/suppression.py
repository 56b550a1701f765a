"""The suppression engine makes a public table from its declaration and from the head-counts that its audit supplies.

docs/methods/privacy.md gives the rules and their reasons.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd

from generator.core import columns as kinds
from generator.core.columns import Check, Condition
from generator.core.tables import EVERYONE, GROUP_KEYS, NOT_SHOWN, Row, Table, keys_of, left_join
from generator.stats import rounding
from generator.stats.rounding import FEWEST_FOR_VERDICT, Rounder, passes_suppression
from generator.study.schema import Study


class AuditTables(Protocol):
    """The engine sees the audits only through their tables."""

    def __getitem__(self, table: type[Row]) -> pd.DataFrame: ...

    def wants(self, table: type[Row]) -> bool: ...

    def for_public(self, table: type[Row], frame: pd.DataFrame) -> pd.DataFrame: ...


@dataclass
class Suppressor:
    """A suppressor makes one study's public tables. `names` holds each (attribute, group) that it may name."""

    tables: AuditTables
    rounder: Rounder
    standard_counts: pd.DataFrame
    names: set[tuple[str, str]]
    study: Study
    exceptions: Mapping[type[Row], Callable[["Draft"], None]]
    _made: dict[type[Row], pd.DataFrame] = field(default_factory=dict)

    def public(self, table: type[Row]) -> pd.DataFrame:
        """Returns the table as a public edition has it."""
        if table not in self._made:
            draft = self.draft(table)
            if table in self.exceptions and len(draft.exact):
                self.exceptions[table](draft)
            self._made[table] = draft.finished()
        return self._made[table]

    def draft(self, table: type[Row]) -> "Draft":
        declaration = table.declaration
        if not declaration.public:
            raise TypeError(f"`{declaration.name}` is not declared public")
        exact = self.rounder.borderline(self._named_rows(declaration, self.tables[table]))
        return Draft(self, declaration, self._named_rows(declaration, self.tables.for_public(table, exact)))

    def may_name(self, attributes: pd.Series, groups: pd.Series) -> np.ndarray:
        """Whether each group may be named. A row about a hidden group has no attribute or group, and so passes."""
        keys = zip(attributes.tolist(), groups.tolist(), strict=True)
        return np.array([key in self.names or key == ("", "") for key in keys], dtype=bool)

    def is_large(self, people: Any) -> np.ndarray:
        """Whether a verdict on so many people may be published without its figures. The rounded count decides."""
        return self.rounder.count(people) >= FEWEST_FOR_VERDICT

    def may_judge(self, table: pd.DataFrame, *, against_rest: bool = True) -> np.ndarray:
        """Whether a verdict on each row's model, attribute and group may be published, whatever that verdict is."""
        groups = list(keys_of(table, GROUP_KEYS))
        people = [self._people.get(key, 0) if key[1:] in self.names else 0 for key in groups]
        everyone = [self._people.get((model, EVERYONE, EVERYONE), 0) for model, _, _ in groups]
        rest_is_large = self.rounder.count(everyone) - self.rounder.count(people) >= FEWEST_FOR_VERDICT
        is_everyone = np.array([attribute == EVERYONE for _, attribute, _ in groups], dtype=bool)
        return self.is_large(people) & (is_everyone | rest_is_large | (not against_rest))

    @cached_property
    def _people(self) -> dict[tuple[Any, ...], float]:
        counts = self.standard_counts
        return dict(zip(keys_of(counts, GROUP_KEYS), counts["n_people"].tolist(), strict=True))

    def group_counts(self, table: pd.DataFrame) -> pd.DataFrame:
        return left_join(table, self.standard_counts)

    def everyones_counts(self, table: pd.DataFrame) -> pd.DataFrame:
        return left_join(table, self.standard_counts[self.standard_counts["attribute"] == EVERYONE], ["model"])

    def _named_rows(self, declaration: Table, frame: pd.DataFrame) -> pd.DataFrame:
        if {"attribute", "group"} <= set(frame):
            named = self.may_name(frame["attribute"], frame["group"])
            frame = frame if named.all() else frame[named | (frame["group"] == NOT_SHOWN)]
        sites = {"", *(site for attribute, site in self.names if attribute == self.study.data.site)}
        for name, column in declaration.columns.items():
            if isinstance(column.kind, kinds.SiteName):
                frame = frame[frame[name].isin(sites)]
        return frame.reset_index(drop=True)


@dataclass
class Draft:
    """A draft is a public table in the making. `exact` holds the audit's figures and head-counts.

    `draft[name]` is a public column, which its kind rounds on first use unless an exception has set it.
    """

    suppressor: Suppressor
    declaration: Table
    exact: pd.DataFrame
    _public: dict[str, pd.Series] = field(default_factory=dict)
    _counts: dict[str, pd.DataFrame] = field(default_factory=dict)

    def __getitem__(self, name: str) -> pd.Series:
        if name not in self._public:
            owner = next((other for other, own in self.declaration.columns.items() if name in own.limits), name)
            self._round(owner)
        return self._public[name]

    def __setitem__(self, name: str, values: Any) -> None:
        if isinstance(self.declaration.columns[name].kind, kinds.NotPublished):
            raise TypeError(f"`{self.declaration.name}.{name}` is declared restricted")
        self._public[name] = pd.Series(values, self.exact.index)

    def set_interval(self, name: str, figures: Any) -> None:
        """Sets an estimate and its two limits."""
        for column, values in zip([name, *self.declaration.columns[name].limits], figures, strict=False):
            self[column] = values

    def keep(self, rows: Any) -> None:
        """Drops every other row."""
        rows = np.asarray(rows, dtype=bool)
        self.exact, self._counts = self.exact[rows].reset_index(drop=True), {}
        self._public = {name: values[rows].reset_index(drop=True) for name, values in self._public.items()}

    def replace(self, public: pd.DataFrame) -> None:
        """Takes, in place of the audit's table, one that was worked out from public figures alone."""
        self.exact, self._counts, self._public = public, {}, {name: public[name] for name in public}

    def part(self, rows: Any) -> "Draft":
        """Returns a fresh draft of some of the rows."""
        rows = np.asarray(rows, dtype=bool)
        counts = {"group": self._standard("group")[rows].reset_index(drop=True)}
        return Draft(self.suppressor, self.declaration, self.exact[rows].reset_index(drop=True), {}, counts)

    def frame(self, *names: str) -> pd.DataFrame:
        return pd.DataFrame({name: self[name] for name in names}, self.exact.index)

    def values(self, name: str) -> pd.Series:
        """Returns an exact column, or a standard head-count for each row."""
        scope, _, column = name.rpartition(".")
        return self._standard(scope)[column] if scope else self.exact[name]

    def _standard(self, scope: str) -> pd.DataFrame:
        if scope not in self._counts:
            counts = {"group": self.suppressor.group_counts, "everyone": self.suppressor.everyones_counts}
            self._counts[scope] = counts[scope](self.exact)
        return self._counts[scope]

    def where(self, condition: Condition) -> np.ndarray:
        """Returns the rows of which the condition is true."""
        terms = condition.terms
        match condition.check:
            case Check.ALL:
                return np.all([np.ones(len(self.exact), dtype=bool), *map(self.where, terms)], axis=0)
            case Check.ANY:
                return np.any([*map(self.where, terms)], axis=0)
            case Check.ENOUGH:
                return passes_suppression(*map(self.values, terms))
            case Check.LARGE:
                return self.suppressor.is_large(self.values(*terms))
            case Check.HOLDS:
                return self.values(*terms).eq(True).to_numpy(bool)
            case Check.SHOWN:
                return self[terms[0]].notna().to_numpy()
            case Check.NAMEABLE:
                return self.suppressor.may_name(self.exact["attribute"], self.values(*terms))
            case Check.MAY_JUDGE | Check.MAY_JUDGE_ALONE:
                groups = self.exact.assign(group=self.values(*terms))
                return self.suppressor.may_judge(groups, against_rest=condition.check is Check.MAY_JUDGE)

    def finished(self) -> pd.DataFrame:
        """Returns the declared public columns, in the audit's order. Nothing else leaves the draft."""
        columns = self.declaration.columns
        names = [name for name in dict.fromkeys([*self.exact, *self._public]) if name in columns]
        names = [name for name in names if not isinstance(columns[name].kind, kinds.NotPublished | kinds.Derived)]
        public = (
            self.frame(*names)[self.where(self.declaration.listed)] if len(self.exact) else self.exact.filter(names)
        )
        return self.declaration.with_derived(public.reset_index(drop=True))

    def _round(self, name: str) -> None:
        column, rounder = self.declaration.columns[name], self.suppressor.rounder
        value = self.exact[name]
        match column.kind:
            case kinds.Verbatim(when, hidden):
                self[name] = value if when is kinds.ALWAYS else value.where(self.where(when), hidden)
            case kinds.Count(when):
                self[name] = rounder.count(value, self.where(when))
            case kinds.MeanRisk(rows, when, varied, observed):
                if observed:
                    value = rounder.beside_rate(value, self.exact[observed], rows=self.values(rows))[0]
                basis = {"rows": self.values(rows), "shown": self.where(when), "varied": self.where(varied)}
                self[name] = rounder.mean_risk(value, value, value, **basis)[0]
            case kinds.Stepped(step, when):
                self[name] = rounder.to_step(value, step, self.where(when))
            case kinds.Magnitude(when, digits):
                self[name] = rounder.to_figures(value, digits, self.where(when))
            case kinds.CutPoint(when, chosen):
                rounded = rounding.significant_figures(value, shown=self.where(when))
                self[name] = np.where(self.values(chosen), value, rounded) if chosen else rounded
            case kinds.PValue(when):
                self[name] = rounding.p_band(value, self.where(when))
            case kinds.Copied(table, source, where):
                row = left_join(self.exact.assign(**where), self.suppressor.public(table), [*GROUP_KEYS, *where])
                self[name] = row[source]
            case kinds.PairedGap():
                self.set_interval(name, self._paired_gap(name, column.kind))
            case kinds.Rate() | kinds.Statistic():
                # An estimate may have no interval, or two.
                for low, high in list(zip(column.limits[::2], column.limits[1::2], strict=True)) or [(name, name)]:
                    figures = self._estimate(column.kind, [value, self.exact[low], self.exact[high]])
                    self[low], self[high] = figures[1:]
                    self[name] = figures[0]
            case _:
                raise TypeError(f"nothing makes the public column `{self.declaration.name}.{name}`")

    def _estimate(self, kind: kinds.Rate | kinds.Statistic, exact: list[pd.Series]) -> np.ndarray:
        rounder, rows, shown = self.suppressor.rounder, self.values(kind.rows), self.where(kind.when)
        if isinstance(kind, kinds.Rate):
            return np.array(rounder.rate(*exact, rows=rows, shown=shown))
        influence = self.values(kind.influence) if isinstance(kind.influence, str) else kind.influence
        figures = np.clip(rounder.coarse(*exact, rows=rows, shown=shown, influence=influence), *kind.bounds)
        if kind.is_rate is None:
            return figures
        is_rate = self.values(kind.is_rate).to_numpy(bool)
        rates = rounder.rate(*(np.where(is_rate, values, 0.5) for values in exact), rows=rows, shown=shown)
        return np.where(is_rate, rates, figures)

    def _paired_gap(self, name: str, kind: kinds.PairedGap) -> rounding.Triple:
        if isinstance(kind.baseline, str):
            baseline = self[kind.baseline]
        else:
            keys = list(dict.fromkeys([*GROUP_KEYS, *kind.within, *kind.baseline]))
            public = self.exact[keys].assign(figure=self[kind.of])
            baseline = left_join(self.exact.assign(**kind.baseline), public, keys)["figure"]
        gap = (self[kind.of] - baseline).where(self.exact[name].notna() & self.where(kind.when))
        low, high = (self.exact[limit] for limit in self.declaration.columns[name].limits)
        shown = self.where(kind.interval_when or kind.when)
        return self.suppressor.rounder.paired_gap(gap, low, high, rows=self.values(kind.rows), shown=shown)
