"""From a study's data source to its Cohort. Each step reports all that is wrong before the next begins."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from generator.ages import check_ages, holds_years_of_age, uncapped
from generator.cohort.areas import join_areas, read_areas
from generator.cohort.cohort import Attribute, Cohort, Origin
from generator.cohort.duplicates import check_duplicates
from generator.cohort.encounters import TimelineReader
from generator.cohort.follow_up import at_horizon
from generator.cohort.groups import check_needs_no_bins, from_boxes, make_attribute, tidy_groups, unmatched_labels
from generator.cohort.originals import Original, original_of
from generator.cohort.outcomes import immature_rows, outcome_values, require_mature_rows
from generator.cohort.records import Records, open_source, renumbered
from generator.cohort.repeats import check_repeats
from generator.cohort.rows import (
    check_precision,
    checked_ids,
    excluded_rows,
    id_order,
    lottery,
    patients_of,
    row_numbers,
    rows_in_period,
    weightless_rows,
)
from generator.cohort.scores import check_scores
from generator.cohort.splitting import already_seen, hold_out
from generator.cohort.timelines import implied_table, implies_encounters, in_cohort, reduced
from generator.cohort.value_labels import by_label, restore_codes
from generator.core.outcomes import Outcome
from generator.errors import InputError
from generator.io.cells import Tidier
from generator.io.columns import Need, Use
from generator.io.tables import RawTable, check_names, read_file, read_frame
from generator.problems import Problems
from generator.sources.catalogue import TABLE
from generator.study.column_uses import column_uses
from generator.study.data_checks import misspelt_values
from generator.study.schema import Study


def assemble_cohort(study: Study, data: pd.DataFrame | None = None, records: Records | None = None) -> Cohort:
    """Builds the cohort from the caller's `data`, from `records` that are open already, or from the study's own."""
    if records is None and data is None:
        study, records = open_source(study)
    try:
        return _assemble(study, data, records)
    except InputError as error:
        # An early step's mistakes must not hide a misspelt value, which only a later step would meet.
        problems = Problems(error.problems)
        with suppress(InputError):
            problems.add_new(misspelt_values(study.model_dump(), study.data, data))
        raise InputError(*problems) from None


def _assemble(study: Study, data: pd.DataFrame | None, records: Records | None) -> Cohort:
    uses = column_uses(study.model_dump())
    problems = Problems()
    implied, reader = data is None and implies_encounters(study), None
    with problems.gathered():
        if study.timeline:
            reader = TimelineReader(study, records.timed if records else {}, uses if implied else ())
    with problems.gathered():
        if not implied:
            raw, records = _source_table(study, data, records, uses)
        elif reader:
            raw, records = implied_table(reader, uses)
    with problems.gathered():
        areas = read_areas(study, uses)
    problems.report()
    assert records is not None
    if raw.cells.empty:
        raise InputError("data: the table has a header but no rows.")

    notes = [f"Left out {reason}: {count:,}." for reason, count in records.left_out.items() if count]
    notes += [*records.notes, *raw.notes]
    tidier = Tidier(study.data, raw.decimal, notes, raw.codes)
    restore_codes(raw.cells, raw.codes, study, notes)
    cells, area_matches = join_areas(raw.cells, areas, uses, tidier)
    for name, group in study.groups.items():
        if group.boxes:
            cells[name] = from_boxes(cells, name, group, tidier)
    timelines = reduced(reader, cells, uses, notes) if reader else {}
    del reader
    written = cells[list(dict.fromkeys(map(study.outcome_column, study.outcomes)))]
    table, ids, originals = _tidy_table(cells, study, uses, tidier, typed=data is not None)
    times = table[study.data.time] if study.data.time else None
    if times is not None and study.data.has_period:
        table = table[rows_in_period(times, study.data, notes)]
        ids = ids[table.index]
    if study.data.weight:
        table = table[~weightless_rows(table[study.data.weight], notes)]
        ids = ids[table.index]
    patients = patients_of(table[study.data.patient], ids, study.data, notes) if study.data.patient else ids
    recent = immature_rows(table, times if study.data.has_period else None, study, notes)

    held_out = np.ones(len(table), dtype=bool)
    with problems.gathered():
        split = hold_out(table, patients, study, notes)
        kept = ~already_seen(split, patients, notes)
        table, ids, patients, held_out = table[kept], ids[kept], patients[kept], split[kept]
    weights = table[study.data.weight].to_numpy(float) if study.data.weight else np.ones(len(table))
    weights = weights / weights.mean()
    immature = recent.loc[table.index].to_numpy()
    require_mature_rows(immature, held_out, study)
    attributes = _attributes(table, study, tidier, problems)
    outcomes = {}
    for name in study.outcomes:
        with problems.gathered():
            outcomes[name] = Outcome(outcome_values(name, table, written, immature, weights, study, notes), weights)
            if study.outcomes[name].follow_up:
                outcomes[name] = at_horizon(name, outcomes[name], table, held_out, attributes.values(), study, notes)
    labels = {name: outcome.values for name, outcome in outcomes.items()}
    for name, model in study.models.items():
        with problems.gathered():
            if model.scores:
                check_scores(table[study.score_column(name)], name, model, labels.get(model.outcome), weights, notes)
    problems.report()

    if study.data.source == TABLE:
        check_duplicates(table, labels, study, notes)
    if study.data.sensitivity != "open" and not records.synthetic:
        check_repeats(study, None if records.table is raw.cells else records.table, table, patients)
    positions = table.index.get_indexer(raw.cells.index)
    timelines = in_cohort(timelines, raw.cells.index.get_indexer(table.index), ids, notes)
    return Cohort(
        table=table.reset_index(drop=True),
        ids=ids.reset_index(drop=True),
        people=pd.factorize(patients)[0] if study.data.patient else np.arange(len(ids)),
        weights=weights,
        held_out=held_out,
        immature=immature,
        tie_breaks=lottery(ids, study.seed, "ties"),
        attributes=attributes,
        outcomes=outcomes,
        origin=Origin(
            study.data.source if data is None else TABLE,
            records.planted,
            records.synthetic,
            tuple(records.left_out),
            records.facts,
        ),
        rows_excluded=len(raw.cells) - len(table) + sum(records.left_out.values()),
        notes=list(dict.fromkeys(notes)),
        area_matches={name: own.loc[table.index].reset_index(drop=True) for name, own in area_matches.items()},
        readings=None if records.readings is None else renumbered(records.readings, positions),
        originals={name: originals.pop(name).at(table.index) for name in list(originals)},
        timelines=timelines,
    )


def _source_table(
    study: Study, data: pd.DataFrame | None, records: Records | None, uses: list[Use]
) -> tuple[RawTable, Records]:
    # A saved or fitted model that lists no features names its own, later.
    every_column = any(not model.scores and not model.features for model in study.models.values())
    if data is not None:
        check_names(data, "`data`")
        records = Records(data)
    elif study.data.database:
        # SQLAlchemy is slow to import.
        from generator.io.database import read_query

        records = Records(read_query(study.data.database.get_secret_value(), study.data.query or ""))
    elif records is None:
        raw = read_file(study.data, uses, every_column=every_column)
        return raw, Records(raw.cells)
    return read_frame(records.table, uses, every_column=every_column), records


def _tidy_table(
    cells: pd.DataFrame, study: Study, uses: list[Use], tidier: Tidier, *, typed: bool
) -> tuple[pd.DataFrame, pd.Series, dict[str, Original]]:
    """Returns the rows that are not excluded, in order of id; their ids; and supplied models' inputs as they were.

    Each column is taken out of `cells` as it is tidied, so that a wide table is never held twice.
    """
    kept = ~excluded_rows(cells, study.data.exclude, tidier) if study.data.exclude else slice(None)
    problems = Problems()
    with problems.gathered():
        ids = checked_ids(cells[study.data.id][kept]) if study.data.id else row_numbers(cells.index)[kept]
    with problems.gathered():
        if study.data.patient:
            check_precision(cells[study.data.patient], "data.patient")
    strictest = {use.column: use for use in sorted(uses, key=lambda use: use.need) if use.need > Need.NOTHING}
    shares = {model.scores for model in study.models.values() if model.scale == "probability"}
    supplied = {name for model in study.models.values() if not (model.scores or model.train) for name in model.features}
    columns, originals = {}, {}
    for name in list(cells):
        column = cells.pop(name)[kept]
        use, kind = strictest.get(name, Use("data", name, Need.ANYTHING)), study.column(name).kind
        if kind == "number" and use.need not in (Need.NUMBER, Need.DATE):
            use = replace(use, key=f"columns.{name}.kind", need=Need.NUMBER)
        with problems.gathered():
            is_age = holds_years_of_age(name, study)
            bins = study.groups[name].bins if name in study.groups else []
            written = uncapped(column, bins, tidier.notes) if is_age else column
            columns[name] = tidier.tidy(written, use, category=kind == "category", as_share=name in shares)
            if name in study.groups or name == study.data.site:
                columns[name] = tidy_groups(columns[name], name, study, tidier.notes)
            if is_age and use.need > Need.ANYTHING:
                check_ages(columns[name].rename(name), use.key)
            if name in supplied:
                originals[name] = original_of(column, columns[name], tidier.codes.get(name), typed=typed)
    problems.report()
    order = id_order(ids)
    ids = ids.iloc[order]
    ordered = {name: columns.pop(name).array.take(order) for name in list(columns)}
    return pd.DataFrame(ordered, ids.index, copy=False), ids, originals


def _attributes(table: pd.DataFrame, study: Study, tidier: Tidier, problems: Problems) -> dict[str, Attribute]:
    attributes = {}
    for name, group in study.groups.items():
        with problems.gathered():
            group = by_label(group, tidier.codes[name], table[name]) if name in tidier.codes else group
            if study.column(name).kind != "category" and name != study.data.site:
                check_needs_no_bins(table[name], name, group)
            truth = {"true": "True", "false": "False"} if name in tidier.truth_columns else {}
            attributes[name] = make_attribute(
                table[name], name, group.model_copy(update={"labels": truth | group.labels})
            )
            tidier.notes.extend(unmatched_labels(table[name], name, group))
    return attributes
