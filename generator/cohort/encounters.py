"""Reading the tables of scores and of events, and placing their rows in the encounters."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from generator.cohort.clock import Clock
from generator.cohort.rows import check_precision, check_unrounded
from generator.core.timelines import DAY, HOUR, Scores, Timeline
from generator.dtypes import TEXT
from generator.errors import InputError
from generator.io.cells import Tidier, as_text
from generator.io.columns import Need, Use
from generator.io.files import open_file
from generator.io.header import SAMPLE_ROWS, check_has_header
from generator.io.tables import RawTable, read_frame, read_opened
from generator.io.typed_files import TypedFile, parquet_parts
from generator.problems import Problems, counted, likely_fix, missing_file, quote, quote_some
from generator.study.schema import Study
from generator.study.timeline import TimedTable
from generator.values import NO, is_among, names_match

# With more of its scores outside their encounters than this, a table is on another clock.
MOST_OUTSIDE = 0.5


@contextmanager
def _errors_of(name: str) -> Iterator[None]:
    """The reader words its problems for [data]. In this block they name the timeline's own table."""
    try:
        yield
    except InputError as error:
        problems = list(error.problems)
        for setting in ("path", "sheet", "encoding"):
            problems = [text.replace(f"data.{setting}", f"timeline.{name}.{setting}") for text in problems]
        raise InputError(*problems) from None


def keys_as_text(column: pd.Series) -> pd.Series:
    """One export may have written 1042 as 1042.0."""
    return as_text(column).str.replace(r"^(\d+)\.0$", r"\1", regex=True)


@dataclass(frozen=True)
class TimedRows:
    """The cells of the table `name`, with each row's place among its distinct `keys` and its seconds since 1970."""

    name: str
    cells: pd.DataFrame
    tidier: Tidier
    keys: pd.Series
    codes: np.ndarray
    times: np.ndarray

    def key(self, row: int) -> str:
        return quote(self.keys.iloc[self.codes[row]])

    def which(self, marked: np.ndarray) -> str:
        """Counts the marked rows, and names the first."""
        first = int(marked.argmax())
        return f"{counted(marked.sum())}, first in row {self.cells.index[first]} (encounter {self.key(first)})"

    def encounters(self, ids: pd.Series) -> np.ndarray:
        """Returns each row's position among the ids, or -1."""
        places = pd.Series(np.arange(len(ids)), ids.to_numpy())
        return self.keys.map(places[~places.index.duplicated()]).fillna(-1).to_numpy(np.int32)[self.codes]


class TimelineReader:
    """Reads a study's scores and events, or takes those that its source `made`."""

    def __init__(self, study: Study, made: Mapping[str, pd.DataFrame], context: Sequence[Use] = ()) -> None:
        """`context` holds the encounters' own columns, where those ride on the scores."""
        assert study.timeline is not None
        self.study, self.settings, self.made, self.notes = study, study.timeline, made, list[str]()
        self.clock = Clock(self.settings, Tidier(study.data), section="timeline")
        self.implied, self.coded = bool(context), list[str]()
        events = self.settings.events
        columns = [
            Use(f"models.{name}.scores", own.scores or "", Need.NUMBER) for name, own in study.timed_models.items()
        ]
        described = {"timeline.events.type": events.type, "timeline.events.value": events.value}
        problems = Problems()
        with problems.gathered():
            raw_scores = self._read("scores", self.settings.scores, [*columns, *context])
        with problems.gathered():
            uses = [Use(key, column, Need.NOTHING) for key, column in described.items() if column]
            raw_events = self._read("events", events, uses)
        problems.report()
        # Where scores have only a day, so has everything else: a score on the day of the event may have followed it.
        self.daily = False
        self.scores = self._timed("scores", self.settings.scores, raw_scores, timed=bool(self.settings.time_zone))
        self.daily = not (self.settings.time_unit or (self.scores.times[~np.isnan(self.scores.times)] % DAY).any())
        self.events = self._timed("events", events, raw_events, timed=not self.daily)

    def _key(self, table: TimedTable) -> str:
        return table.key or self.settings.key or self.study.data.id or ""

    def _read(self, name: str, table: TimedTable, others: list[Use]) -> RawTable:
        key = Use(f"timeline.{name}.key", self._key(table), Need.IDENTIFIER)
        uses = [key, Use(f"timeline.{name}.time", table.time, Need.DATE), *others]
        if name in self.made:
            return read_frame(self.made[name], uses)
        assert table.path is not None
        data = self.study.data
        # A column that names the patient, and that the study overlooks, must be seen to be refused.
        whole = self.implied and name == "scores" and not data.patient and data.sensitivity != "open"
        with _errors_of(name):
            if not (table.path.is_file() or parquet_parts(table.path)):
                raise InputError(f"data.path: {missing_file(table.path)}")
            settings = data.model_copy(update={"sheet": table.sheet, "encoding": table.encoding or data.encoding})
            opened = open_file(table.path, settings, [use.column for use in uses], records=True)
            if not isinstance(opened, TypedFile):
                check_has_header(opened.header, opened.body(SAMPLE_ROWS), f"data.path: {table.path.name}")
            elif name == "scores" and opened.texts:
                # Text that repeats on every score is much quicker to read as categories.
                parsed = [table.time, *(model.scores or "" for model in self.study.timed_models.values())]
                self.coded = [own for own in opened.texts if not any(names_match(own, other) for other in parsed)]
                opened = replace(opened, read=partial(opened.read, coded=self.coded))
            raw = read_opened(opened, table.path, uses, every_column=whole, records=True)
        if raw.cells.empty:
            raise InputError(f"timeline.{name}.path: {table.path.name} has a header but no rows.")
        self.notes += [f"timeline.{name}: {note}" for note in raw.notes]
        return raw

    def _timed(self, name: str, table: TimedTable, raw: RawTable, *, timed: bool) -> TimedRows:
        column, setting = raw.cells[self._key(table)], f"timeline.{name}.key"
        check_precision(column, setting)
        written, distinct = pd.factorize(column)
        places, keys = pd.factorize(keys_as_text(pd.Series(distinct)))
        codes = np.append(places, -1).astype(np.int32)[written]
        if (blank := codes < 0).any():
            raise InputError(
                f"{setting}: the column {quote(column.name)} is empty in {counted(blank.sum())} (first in row "
                f"{column.index[blank.argmax()]}). Name the encounter in each, or remove them."
            )
        times = self._seconds(raw.cells[table.time], f"timeline.{name}.time", timed=timed)
        tidier = Tidier(self.study.data, raw.decimal, self.notes)
        rows = TimedRows(name, raw.cells, tidier, pd.Series(keys), codes, times)
        if column.dtype.kind == "O":
            # Keys are numbered as they are met, so each first appears where the highest number so far goes up.
            firsts = np.searchsorted(np.maximum.accumulate(codes), np.arange(len(keys)))
            check_unrounded(rows.keys.set_axis(column.index[firsts]), setting)
        return rows

    def _seconds(self, column: pd.Series, key: str, *, timed: bool) -> np.ndarray:
        seconds = self.clock.seconds(column, key, timed=timed)
        return seconds - seconds % DAY if self.daily else seconds

    def implied_encounters(self) -> pd.DataFrame:
        """Returns the row of each encounter's earliest score, since what rides on a later one may follow the event."""
        codes, times = self.scores.codes, np.nan_to_num(self.scores.times, nan=np.inf)
        earliest = np.full(len(self.scores.keys), np.inf)
        np.minimum.at(earliest, codes, times)
        firsts = np.flatnonzero(times == earliest[codes])
        firsts = firsts[np.unique(codes[firsts], return_index=True)[1]]
        if patient := self.study.data.patient:
            people = pd.factorize(self.scores.cells[patient])[0]
            own = people[firsts][codes]
            if (another := (people != own) & (people >= 0) & (own >= 0)).any():
                raise InputError(
                    f"data.id: one encounter has scores of several patients, in {self.scores.which(another)}. If each "
                    f"patient's encounters are numbered afresh, join that number with {quote(patient)} in a new column."
                )
        rows = self.scores.cells.iloc[firsts].reset_index(drop=True)
        return rows.astype({name: TEXT for name in rows if any(names_match(name, own) for own in self.coded)})

    def timelines(self, encounters: pd.DataFrame) -> tuple[dict[str, np.ndarray], dict[str, Timeline]]:
        """Returns each outcome that is an event, and each model's timeline.

        An outcome is unknown where neither the event nor the encounter's end has come.
        """
        study, ids = self.study, keys_as_text(encounters[self.study.data.id])
        problems = Problems()
        with problems.gathered():
            scored = self._placed(self.scores, ids)
        with problems.gathered():
            happened = self._placed(self.events, ids)
        problems.report()
        start, end, going_on = self._spans(encounters, ids, scored)
        events, actions, timelines = {}, {}, {}
        for name, outcome in study.outcomes.items():
            with problems.gathered():
                if outcome.event:
                    events[name] = self._first(outcome.event, f"outcomes.{name}.event", happened, start, end)
                    actions[name] = self._first(outcome.action, f"outcomes.{name}.action", happened, start, end)
        problems.report()
        order = self._in_order(scored, start, end)
        rows = scored[order]
        times = self.scores.times[order] - start[rows]
        is_open = {name: going_on & np.isnan(own) for name, own in events.items()}
        closing = self._closing(rows, times, np.where(going_on, np.inf, end - start))
        events = {name: self._within_reach(name, own, closing) for name, own in events.items()}
        for name, model in study.timed_models.items():
            event, action = events[model.outcome], actions[model.outcome]
            values = self._values(name)[order]
            kept = ~np.isnan(values) & ~(times >= event[rows])
            scores = self._once_each(Scores(rows, times, values)[kept], name, ids)
            within = (study.outcomes[model.outcome].within_hours or np.inf) * HOUR
            watched = np.clip(np.fmin(event, end - start), 0, None)
            timelines[name] = Timeline(scores, watched, event, np.where(action >= event, np.nan, action), within)
        return {name: np.where(is_open[name], np.nan, ~np.isnan(own)) for name, own in events.items()}, timelines

    @staticmethod
    def _closing(rows: np.ndarray, times: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Returns when each encounter's last score could have come: at its end, unless each is scored only once."""
        if (np.diff(times)[np.diff(rows) == 0] > 0).any():
            return lengths
        closing = lengths.copy()
        closing[rows] = times
        return closing

    def _within_reach(self, name: str, events: np.ndarray, closing: np.ndarray) -> np.ndarray:
        """Drops the events that no score's window could hold: a return on day 45 is no 30-day readmission."""
        hours = self.study.outcomes[name].within_hours or np.inf
        if (beyond := events - closing > hours * HOUR).any():
            found = f"outcomes.{name}.within_hours: the event comes over {hours:g} hours after scoring ends in"
            if beyond.sum() == np.count_nonzero(~np.isnan(events)):
                raise InputError(f"{found} every encounter that has it. Check the times, and their zones.")
            self.notes.append(f"{found} {counted(beyond.sum(), 'encounter')}, and so does not count.")
        return np.where(beyond, np.nan, events)

    def _placed(self, table: TimedRows, ids: pd.Series) -> np.ndarray:
        rows = table.encounters(ids)
        if (unknown := rows < 0).any() and not self.implied:
            raise InputError(
                f"timeline.{table.name}: the encounter is not in {quote(self.study.data.id)} of the table of "
                f"encounters in {table.which(unknown)}. Its ids look like {quote(ids.iloc[0])}. Export all three "
                "tables for the same encounters; to leave some out, keep them in and use `data.exclude`."
            )
        return rows

    def _spans(self, encounters: pd.DataFrame, ids: pd.Series, scored: np.ndarray) -> tuple[np.ndarray, ...]:
        """Returns when each encounter began and ended, or else its first and last scores, and which are going on."""
        first, last = np.full(len(ids), np.nan), np.full(len(ids), np.nan)
        np.fmin.at(first, scored, self.scores.times)
        np.fmax.at(last, scored, self.scores.times)
        start, end = (
            self._seconds(encounters[column], f"timeline.{key}", timed=not self.daily) if column else implied
            for key, column, implied in (("start", self.settings.start, first), ("end", self.settings.end, last))
        )
        if self.settings.start and (blank := np.isnan(start)).any():
            raise InputError(
                f"timeline.start: {quote(self.settings.start)} is empty in {_some(blank, ids)}. Fill it in."
            )
        if self.settings.start and self.settings.end and (backwards := end < start).any():
            raise InputError(
                f"timeline.end: {quote(self.settings.end)} is before {quote(self.settings.start)} in "
                f"{_some(backwards, ids)}. Correct the times, or swap `start` and `end`."
            )
        if (going_on := np.isnan(end) & bool(self.settings.end)).any():
            self.notes.append(
                f"timeline.end: {quote(self.settings.end)} is empty in {_some(going_on, ids)}. The event may be still "
                "to come there, so the outcome is unknown unless it has."
            )
        return np.nan_to_num(start), np.fmax(np.where(np.isnan(end), last, end), np.nan_to_num(start)), going_on

    def _first(self, names: list[str], key: str, rows: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Returns the time of each encounter's first event of these names, or NaN."""
        table, settings = self.events, self.settings.events
        first = np.full(len(start), np.nan)
        if not names:
            return first
        use = Use("timeline.events.type", settings.type, Need.CATEGORY)
        kinds = as_text(table.tidier.tidy(table.cells[settings.type], use, category=True))
        held = kinds.dropna().drop_duplicates()
        if absent := [name for name in names if not is_among(held, [name]).any()]:
            raise InputError(*(f"{key}: no event is called {quote(name)}; {likely_fix(name, held)}" for name in absent))
        is_named = is_among(held, names)
        if alike := [other for other in held[~is_named] if any(own.casefold() in other.casefold() for own in names)]:
            self.notes.append(f"{key}: events called {quote_some(alike, 4)} do not count. List any that should.")
        named = kinds.isin(held[is_named]).to_numpy(bool)
        if settings.value:
            named = named & ~is_among(table.cells[settings.value], NO).to_numpy(bool)
        if (unscored := named & (rows < 0)).any():
            self.notes.append(f"{key}: the encounter has no score, and so is not audited, in {table.which(unscored)}.")
        named = named & (rows >= 0)
        if (undated := named & np.isnan(table.times)).any():
            raise InputError(
                f"timeline.events.time: {quote(names[0])} has no time in {table.which(undated)}, so nothing tells "
                "which scores came before it. Fill in the times."
            )
        is_outcome = key.endswith(".event")
        if is_outcome and self.settings.start and (early := named & (table.times < start[rows])).any():
            raise InputError(
                f"timeline.events: {quote(names[0])} comes before the encounter's start, {quote(self.settings.start)}, "
                f"in {table.which(early)}. Check that both are in one time zone. If it was present on admission, "
                "remove those encounters from the tables, or give the event the time of admission."
            )
        if is_outcome and self.settings.end and (late := named & (table.times > end[rows])).any():
            self.notes.append(f"{key}: this comes after the encounter's end, and still counts, in {table.which(late)}.")
        np.fmin.at(first, rows[named], table.times[named] - start[rows[named]])
        if is_outcome and np.isnan(first).all() == np.isnan(first).any():
            raise InputError(
                f"{key}: {'no' if np.isnan(first).all() else 'every'} encounter has {quote(names[0])}, so no model can "
                "be judged on it. Export every encounter that was scored, with or without the event."
            )
        return first

    def _in_order(self, rows: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Returns the positions of the scores that lie within their encounters, by encounter and then by time."""
        table = self.scores
        if (undated := np.isnan(table.times)).any():
            raise InputError(f"timeline.scores.time: there is none in {table.which(undated)}. Fill in the times.")
        outside = (table.times < start[rows]) | (table.times > end[rows])
        found = f"timeline.scores: the time is before its encounter's start or after its end in {table.which(outside)}."
        if outside.mean() > MOST_OUTSIDE:
            raise InputError(f"{found} Check `start` and `end`, and that all three tables are in one time zone.")
        if outside.any():
            self.notes.append(f"{found} Those scores do not count.")
        inside = np.flatnonzero(~outside)
        place = (np.cumsum(end - start + 1) - end)[rows[inside]] + table.times[inside]
        return inside if (np.diff(place) >= 0).all() else inside[np.argsort(place)]

    def _values(self, name: str) -> np.ndarray:
        model = self.study.timed_models[name]
        use = Use(f"models.{name}.scores", model.scores or "", Need.NUMBER)
        column = self.scores.tidier.tidy(self.scores.cells[use.column], use, as_share=model.scale == "probability")
        return model.sign * column.to_numpy(float)

    def _once_each(self, scores: Scores, name: str, ids: pd.Series) -> Scores:
        """Keeps one score for each moment, since a copy would be a second alert."""
        again = np.append(False, (scores.rows[1:] == scores.rows[:-1]) & (scores.times[1:] == scores.times[:-1]))
        if not again.any():
            return scores
        differs = again & np.append(False, np.diff(scores.values) != 0)
        if differs.any() and self.settings.duplicates == "refuse":
            marked = np.isin(np.arange(len(ids)), scores.rows[differs])
            raise InputError(
                f"timeline.duplicates: `models.{name}` has different scores at the same time in {_some(marked, ids)}. "
                "Export finer times, with their zone if the clocks went back, or keep the worst of each with "
                '`duplicates = "worst"` under [timeline].'
            )
        self.notes.append(f"models.{name}: passed over {counted(again.sum(), 'score')} at the time of another.")
        firsts = np.flatnonzero(~again)
        return Scores(scores.rows[firsts], scores.times[firsts], np.maximum.reduceat(scores.values, firsts))


def _some(marked: np.ndarray, ids: pd.Series) -> str:
    return f"{counted(marked.sum(), 'encounter')}, such as {quote(ids.iloc[marked.argmax()])}"
