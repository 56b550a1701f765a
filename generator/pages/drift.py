"""Is it still working? What changed, when and where."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from generator.core.drift import INPUT_MEASURES, USUAL_OUTCOME_DAYS
from generator.pages.comparison_sites import scope_colour, scope_label
from generator.pages.figures import Axis, Figure, Line, Table
from generator.pages.site import File, Headline, PageKind, Site
from generator.pages.timeline import period_name, timeline_figure
from generator.words import formats
from generator.words.vocabulary import EVERYONE, METRICS, MISSING

MOST_TOLD, MOST_CHARTED, MOST_PANELS = 6, 2, 8
RATES = ("mean_risk", "prevalence", "flag_rate", "sensitivity")
WHOLE = {"attribute": EVERYONE, "site": ""}
LABELS = {name: metric.label for name, metric in METRICS.items()} | {
    "score_percentile": "Average percentile of the score",
    "unscored": "Share with no score",
    "sensitivity_gap": "Gap in sensitivity",
    "false_positive_rate_gap": "Gap in false-positive rate",
}


@dataclass(frozen=True)
class History:
    site: Site
    period_name = staticmethod(period_name)

    @cached_property
    def periods(self) -> list[Any]:
        return [row for row in self.site.rows("drift_periods") if row.period]

    @cached_property
    def findings(self) -> list[list[Any]]:
        """Each is its leading alert and then those that follow it. Those that harm the model, and last, come first."""
        stories: dict[int, list[Any]] = {}
        for row in self.site.rows("drift_alerts"):
            stories.setdefault(row.finding, []).append(row)
        return sorted(stories.values(), key=lambda rows: (not rows[0].ongoing, not self.harms(rows)))

    @staticmethod
    def harms(rows: list[Any]) -> bool:
        return rows[0].harms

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

    def alert(self, measures: list[str], model: str = "") -> Any:
        """The foremost alert about any of these measures, of one model or of any."""
        rows = (row for story in self.findings for row in story if row.measure in measures)
        return next((row for row in rows if model in ("", row.model)), None)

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
            return LABELS[row.measure]
        return self.site.sentences("drift").input_label(row).striptags()

    def value(self, row: Any, value: float) -> str:
        if row.measure.endswith("_gap"):
            return METRICS["sensitivity"].gap_text(value)
        unit = self.site.study.column(row.subject).unit * (row.measure in ("mean", "spread"))
        return formats.with_unit(self._axis(row).form(value), unit)

    def change(self, alert: Any) -> Figure:
        """The figure that changed, where it changed and, beside that, at each site."""
        track = {name: getattr(alert, name) for name in ("measure", "subject", "model", "level")}
        scopes = [{name: getattr(alert, name) for name in ("attribute", "group", "site")}]
        if alert.attribute == EVERYONE:
            sites = self.site.table("drift", **track, attribute=EVERYONE)["site"].unique()
            scopes += [{"attribute": EVERYONE, "site": name} for name in sites if name != alert.site]
        return self._by_scope([track | scope for scope in scopes], self._axis(alert))

    def rates(self, model: str) -> Figure:
        tracks = {LABELS[name]: self.site.rows("drift", measure=name, model=model, **WHOLE) for name in RATES}
        return self._figure(tracks, Axis(f"Share of {self.site.words.rows}"), "Measure")

    def by_model(self, measure: str) -> Figure:
        """A panel for each model that has the measure, on one scale."""
        study, axis = self.site.study, Axis.plain(LABELS[measure], (0.5, 1) if measure == "auroc" else (0.75, 1.25))
        titles = {name: study.model_label(name) if len(study.models) > 1 else "" for name in study.models}
        tracks = {
            title: self.site.rows("drift", measure=measure, model=name, **WHOLE) for name, title in titles.items()
        }
        return self._figure(tracks, axis, "Model")

    def calibration_by_site(self, model: str) -> Figure:
        track = {"measure": "observed_to_expected", "model": model, "attribute": EVERYONE}
        sites = filter(None, self.site.table("drift", **track)["site"].unique())
        return self._by_scope([track | {"site": name} for name in sites], Axis.plain(LABELS[track["measure"]], (1,)))

    def gaps(self, model: str, attribute: str) -> Figure:
        track = {"measure": "sensitivity_gap", "model": model, "attribute": attribute}
        tested = self.site.table("drift", **track).dropna(subset="p_adjusted")["group"].unique()
        groups = sorted(tested, key=lambda group: group == MISSING)
        tracks = {group: self.site.rows("drift", **track, group=group) for group in groups[:MOST_PANELS]}
        return self._figure(tracks, Axis.points(LABELS["sensitivity_gap"]), self.site.words.attribute(attribute))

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


def files(site: Site) -> Iterator[File]:
    yield site.page("drift.html", KIND.path, history=History(site), most_charted=MOST_CHARTED, most_told=MOST_TOLD)


def headlines(site: Site) -> list[Headline]:
    """Only the foremost change is told, and none that has ended."""
    history, say = History(site), site.sentences("drift")
    lasting = [rows for rows in history.findings if rows[0].ongoing]
    if not lasting:
        return []
    rows, harms = lasting[0], history.harms(lasting[0])
    title, text = say.title(history, rows[0]), say.text(history, rows) + say.others(len(lasting) - 1)
    rank, tone = (12, "decay") if harms else (32, "drift")
    return [Headline(rank, tone, title, text, KIND.path, rows[0].model)]


KIND = PageKind("drift", "Drift", "What to do", "drift.html", files, "drift", headlines)
