"""Is it still working? What changed, when and where."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from generator.audits.drift.periods import USUAL_OUTCOME_DAYS
from generator.audits.drift.tables import INPUT_MEASURES
from generator.core import formats
from generator.core.conclusions import Conclusion, Direction, Kind
from generator.core.formats import period_name
from generator.core.metrics import METRICS
from generator.core.tables import EVERYONE, MISSING
from generator.pages.comparison_sites import scope_colour, scope_label
from generator.pages.figures import Axis, Figure, Line, Table
from generator.pages.navigation import Section
from generator.pages.next_steps import next_step
from generator.pages.site import Detail, File, NextStep, PageKind, Site
from generator.pages.timeline import timeline_figure
from generator.words.vocabulary import TRACKED, Vocabulary

MOST_TOLD, MOST_CHARTED, MOST_PANELS = 6, 2, 8
RATES = ("mean_risk", "prevalence", "flag_rate", "sensitivity")
WHOLE = {"attribute": EVERYONE, "site": ""}


@dataclass(frozen=True)
class Change:
    """The conclusions that tell of one change, one for each model that it concerns, and the alerts behind them."""

    conclusions: list[Any]
    alerts: list[Any]

    @property
    def lead(self) -> Any:
        return self.conclusions[0]


@dataclass(frozen=True)
class History:
    site: Site
    period_name = staticmethod(period_name)

    @cached_property
    def periods(self) -> list[Any]:
        return [row for row in self.site.rows("drift_periods") if row.period]

    @cached_property
    def changes(self) -> list[Change]:
        """In the order of `conclusions`, which puts problems first."""
        told: dict[tuple[str, ...], list[Any]] = {}
        for row in self.site.rows("conclusions"):
            if row.kind in (Kind.WORSENED, Kind.INPUT_SHIFT):
                is_input = row.kind == Kind.INPUT_SHIFT and row.subject not in (*METRICS, *TRACKED)
                told.setdefault((row.title, "" if is_input else row.model), []).append(row)
        return [
            Change(rows, next((story for story in self._stories if self._tells(rows[0], story[0])), []))
            for rows in told.values()
        ]

    @property
    def other_alerts(self) -> list[list[Any]]:
        """The stories that led to no conclusion of their own. Those that last come first."""
        told = [change.alerts for change in self.changes]
        return [story for story in self._stories if not any(story is own for own in told)]

    @property
    def immature(self) -> list[Any]:
        return self.site.rows("conclusions", direction=Direction.IMMATURE_OUTCOMES.value)

    @cached_property
    def _stories(self) -> list[list[Any]]:
        """Each is its leading alert and then those that follow it."""
        stories: dict[int, list[Any]] = {}
        for row in self.site.rows("drift_alerts"):
            stories.setdefault(row.finding, []).append(row)
        return sorted(stories.values(), key=lambda rows: not rows[0].ongoing)

    def _tells(self, conclusion: Any, alert: Any) -> bool:
        """A public edition's alerts can be by quarter, with numbers and first periods of their own."""
        scope = (self.site.study.data.site, alert.site) if alert.site else (alert.attribute, alert.group)
        return (
            (conclusion.subject, conclusion.attribute, conclusion.group) == (alert.subject, *scope)
            and (self.is_input(alert) or conclusion.model == alert.model)
            and conclusion.source in (0, alert.finding)
            and (conclusion.kind == Kind.WORSENED) == alert.harms
            and conclusion.until == ("" if alert.ongoing else alert.until)
        )

    @property
    def outcome_days(self) -> int:
        days = self.site.study.drift.outcome_days
        return USUAL_OUTCOME_DAYS if days is None else days

    @property
    def tests(self) -> int:
        return int(self.site.table("drift")["p_adjusted"].notna().sum())

    def latest(self, measure: str, model: str) -> Any:
        """A model's figure for everyone, in the last period in which it was tested."""
        rows = self.site.rows("drift", measure=measure, model=model, **WHOLE)
        return next((row for row in reversed(rows) if pd.notna(row.p_adjusted)), None)

    def about(self, measures: list[str], model: str = "") -> Change | None:
        """The foremost change in any of these measures, of one model or of any."""
        changes = (change for change in self.changes if change.lead.subject in measures)
        return next((change for change in changes if model in ("", change.lead.model)), None)

    def attribute_to_chart(self, model: str) -> str | None:
        """The attribute whose gap changed, or else the first that could be tested."""
        where = {"measure": "sensitivity_gap", "model": model}
        tested = self.site.table("drift", **where).dropna(subset="p_adjusted")
        rows = [*self.site.rows("drift_alerts", **where), *tested.head(1).itertuples()]
        return next((row.attribute for row in rows if row.attribute in self.site.references), None)

    def reference(self, column: str) -> str:
        names = [period_name(row.period) for row in self.periods if getattr(row, column)]
        return " to ".join(dict.fromkeys(names[:1] + names[-1:]))

    @staticmethod
    def is_input(row: Any) -> bool:
        return row.measure in INPUT_MEASURES

    def label(self, row: Any) -> str:
        if row.measure not in INPUT_MEASURES:
            return Vocabulary.tracked(row.measure)
        return self.site.sentences("drift").input_label(row).striptags()

    def value(self, row: Any, value: float) -> str:
        if row.measure.endswith("_gap"):
            return METRICS["sensitivity"].gap_text(value)
        unit = self.site.study.column(row.subject).unit * (row.measure in ("mean", "spread"))
        return formats.with_unit(self._axis(row).form(value), unit)

    def step(self, change: Change) -> NextStep:
        return next_step(self.site, change.lead)

    def change(self, alert: Any) -> Figure:
        """The figure that changed, where it changed and, beside that, at each site."""
        track = {name: getattr(alert, name) for name in ("measure", "subject", "model", "level")}
        scopes = [{name: getattr(alert, name) for name in ("attribute", "group", "site")}]
        if alert.attribute == EVERYONE:
            sites = self.site.table("drift", **track, attribute=EVERYONE)["site"].unique()
            scopes += [{"attribute": EVERYONE, "site": name} for name in sites if name != alert.site]
        return self._by_scope([track | scope for scope in scopes], self._axis(alert))

    def rates(self, model: str) -> Figure:
        tracks = {
            Vocabulary.tracked(name): self.site.rows("drift", measure=name, model=model, **WHOLE) for name in RATES
        }
        return self._figure(tracks, Axis(f"Share of {self.site.words.rows}"), "Measure")

    def by_model(self, measure: str) -> Figure:
        """A panel for each model that has the measure, on one scale."""
        study, axis = (
            self.site.study,
            Axis.plain(Vocabulary.tracked(measure), (0.5, 1) if measure == "auroc" else (0.75, 1.25)),
        )
        titles = {name: study.model_label(name) if len(study.models) > 1 else "" for name in study.models}
        tracks = {
            title: self.site.rows("drift", measure=measure, model=name, **WHOLE) for name, title in titles.items()
        }
        return self._figure(tracks, axis, "Model")

    def calibration_by_site(self, model: str) -> Figure:
        track = {"measure": "observed_to_expected", "model": model, "attribute": EVERYONE}
        sites = filter(None, self.site.table("drift", **track)["site"].unique())
        return self._by_scope(
            [track | {"site": name} for name in sites], Axis.plain(Vocabulary.tracked(track["measure"]), (1,))
        )

    def gaps(self, model: str, attribute: str) -> Figure:
        track = {"measure": "sensitivity_gap", "model": model, "attribute": attribute}
        tested = self.site.table("drift", **track).dropna(subset="p_adjusted")["group"].unique()
        groups = sorted(tested, key=lambda group: group == MISSING)
        tracks = {group: self.site.rows("drift", **track, group=group) for group in groups[:MOST_PANELS]}
        return self._figure(
            tracks, Axis.points(Vocabulary.tracked("sensitivity_gap")), self.site.words.attribute(attribute)
        )

    def watched(self, *, inputs: bool) -> Table:
        """Each figure for everyone, in the reference and in the latest period, with the alerts about it anywhere."""
        table, say = self.site.table("drift", **WHOLE), self.site.sentences("drift")
        table = table[(table["measure"].isin(INPUT_MEASURES) == inputs) & (table["measure"] != "spread")]
        alerts, rows = self.site.rows("drift_alerts"), []
        for _, own in table.groupby(["model", "subject"], sort=False, observed=True):
            tracks = own.groupby(["measure", "level"], sort=False, observed=True)
            tested = own["p_adjusted"].notna().any()
            last = next(next(iter(tracks))[1].iloc[::-1].itertuples())
            related = [row for row in alerts if (row.model, row.subject) == (last.model, last.subject)]
            rows.append(
                [
                    *([] if inputs else [self.site.study.model_label(last.model)]),
                    self.label(last),
                    self.value(last, last.reference),
                    f"{self.value(last, last.estimate)} in {period_name(last.period)}",
                    say.status(self, related, tested, own["estimate"].nunique() == 1 < len(own)).striptags(),
                ]
            )
        return Table([*([] if inputs else ["Model"]), "Figure", "Reference", "Latest", "Status"], rows, 2 - inputs)

    def calendar(self) -> Table:
        say = self.site.sentences("drift")
        rows = [
            [
                period_name(row.period),
                *map(formats.count, (row.n, row.scored, row.with_outcome)),
                say.role(row).striptags(),
            ]
            for row in self.periods
        ]
        return Table(["Period", "Records", "Held out and scored", "With a settled outcome", "Note"], rows)

    def _axis(self, row: Any) -> Axis:
        title = self.label(row)
        if row.measure in ("mean", "spread"):
            unit = self.site.study.column(row.subject).unit
            return Axis.plain(title + f" ({unit})" * bool(unit), (), formats.number)
        if row.measure.endswith("_gap"):
            return Axis.points(title)
        return Axis.plain(title, ()) if row.unit in ("ratio", "AUROC") else Axis(title)

    def _by_scope(self, wheres: list[dict[str, str]], axis: Axis) -> Figure:
        tracks = filter(None, (self.site.rows("drift", **where) for where in wheres[:MOST_PANELS]))
        return self._figure({scope_label(self.site, rows[0]): rows for rows in tracks}, axis, "Group or site")

    def _figure(self, tracks: dict[str, list[Any]], axis: Axis, heading: str) -> Figure:
        places, lines, nan = {row.period: place for place, row in enumerate(self.periods)}, [], float("nan")
        for panel, rows in tracks.items():
            # A handful of patients would set the scale for all the rest.
            rows = [row for row in rows if row.period in places and 10 * row.n >= max(other.n for other in rows)]
            if rows:
                unit = 100 if rows[0].measure.endswith("_gap") else 1
                reference = [(float(place), unit * rows[0].reference, nan, nan) for place in (0, len(places) - 1)]
                points = [
                    (float(places[row.period]), unit * row.estimate, unit * row.low, unit * row.high) for row in rows
                ]
                notes = {"Records": [formats.count(row.n) for row in rows]}
                lines.append(Line(panel, "Reference", reference, guide=True))
                lines.append(
                    Line(
                        panel,
                        panel or axis.title,
                        points,
                        scope_colour(self.site, rows[0]),
                        dots=len(places) < 20,
                        notes=notes,
                    )
                )
        return timeline_figure(lines, list(map(period_name, places)), axis, "drift", heading=heading)


def detail(site: Site, row: Conclusion) -> Detail:
    history = History(site)
    alerts = next(
        change.alerts
        for change in history.changes
        if any((own.finding, own.group) == (row.finding, row.group) for own in change.conclusions)
    )
    return Detail(site.sentences("conclusions").change(history, alerts), KIND.path if site.has(KIND.name) else "")


def files(site: Site) -> Iterator[File]:
    yield site.page("drift.html", KIND.path, history=History(site), most_charted=MOST_CHARTED, most_told=MOST_TOLD)


KIND = PageKind("drift", "Drift", Section.WIDER, "drift.html", files, "drift")
