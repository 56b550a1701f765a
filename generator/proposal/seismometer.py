"""Translating the configuration of Epic's seismometer (as of its version 0.5) into a study."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from generator.cohort.groups import suggested_bins
from generator.errors import InputError
from generator.io.cells import MOST_CODES, as_text
from generator.io.columns import Need
from generator.io.seismometer import Cohort, Configuration, Event, Filter, Usage, read_configuration
from generator.problems import quote, quote_some
from generator.proposal.outcomes import common_values
from generator.proposal.timeline import (
    TOP_FIFTH,
    UNKNOWN_SNOOZE,
    UNKNOWN_THRESHOLD,
    RecordTable,
    Section,
    TimelineProposal,
    changing_groups,
    first_rows,
    require_columns,
)
from generator.values import NO, YES, is_among

# Seismometer drops a cohort with more values than this, and reads scores that go above this as percentages.
MOST_COHORTS, PERCENT_ABOVE = 25, 25
ITS_SMALLEST_COHORT = 10
MOST_TIERS = 9


def translate(path: Path) -> TimelineProposal:
    """Proposes the study that asks what the config.yml at `path` asks, and lists what has no counterpart."""
    config = read_configuration(path)
    usage, scores = config.usage, RecordTable.read(config.predictions)
    roles = ("entity_id", "context_id", "predict_time", "primary_output")
    require_columns(scores, {f"data_usage.{role}": getattr(usage, role) for role in roles})
    events = RecordTable.read(config.events) if _primary_target(usage, scores) else None
    key = _encounter_key(usage, scores, events)
    patient = usage.entity_id if key != usage.entity_id else None
    found = TimelineProposal(
        origin="seismometer's configuration",
        rows=len(scores.cells),
        data={"path": scores.path, "id": key, "patient": patient, "time": usage.predict_time},
        timeline={},
        title=f"Audit of {config.metadata.modelname}" if config.metadata.modelname else TimelineProposal.title,
    )
    encounters = first_rows(scores, key)
    people = pd.factorize(encounters.cells[usage.entity_id])[0]
    if events:
        _add_timeline(found, usage, scores, events)
    elif len(encounters.cells) < len(scores.cells):
        raise InputError(
            f"data_usage.primary_target: {quote(usage.primary_target)} is a column of {scores.path.name}, with no "
            "time, so nothing tells which of an encounter's scores came before it. Put it in the table of events."
        )
    else:
        found.outcomes[usage.primary_target] = {"column": usage.primary_target}
    _add_models(found, config, scores)
    for cohort in usage.cohorts:
        _add_group(found, cohort, encounters)
    for rule in usage.load_time_filters:
        _add_filter(found, rule, encounters, people)
    _add_features(found, usage, encounters)
    found.doubts += changing_groups(scores, key, [*found.groups, *found.data.get("exclude", ())])
    found.not_carried += _without_counterpart(config)
    return found


def _primary_target(usage: Usage, scores: RecordTable) -> Event | None:
    """Returns the event that the model predicts, or None if that is a column of the predictions."""
    target = next((event for event in usage.events if event.name == usage.primary_target), None)
    if target is None and usage.primary_target not in scores.cells:
        raise InputError(
            f"data_usage.primary_target: {quote(usage.primary_target)} is neither the name of one of its `events` nor "
            f"a column of {scores.path.name}."
        )
    return target


def _encounter_key(usage: Usage, scores: RecordTable, events: RecordTable | None) -> str:
    """Returns the one column that tells encounters apart, as seismometer's pair of ids does."""
    entity, context = usage.entity_id, usage.context_id
    keys = [name for name in (context, entity) if name]
    pairs = scores.cells[keys].drop_duplicates()
    unique = [name for name in keys if pairs[name].dropna().is_unique]
    if not unique:
        raise InputError(
            f"data_usage.context_id: patients share values of {quote(context)}, so it does not name an encounter by "
            f"itself. In both tables, join it with {quote(entity)} in a new column, and make that the `context_id`."
        )
    shared = [name for name in unique if events is None or name in events.cells]
    if events and not shared:
        require_columns(events, {f"data_usage.{'context_id' if context else 'entity_id'}": unique[0]})
    return shared[0]


def _add_timeline(found: TimelineProposal, usage: Usage, scores: RecordTable, events: RecordTable) -> None:
    names = usage.event_table.named_as_in(events.cells.columns)
    require_columns(events, {"data_usage.event_table.type": names.type, "data_usage.event_table.time": names.time})
    value = {"value": names.value} if names.value in events.cells else {}
    found.timeline = {
        "scores": {"path": scores.path, "time": usage.predict_time},
        "events": {"path": events.path, "time": names.time, "type": names.type, **value},
        "snooze_hours": 0,
    }
    found.doubts += [UNKNOWN_SNOOZE, "start, end: an encounter is taken to last from its first score to its last"]
    if scores.cells.duplicated([found.data["id"], usage.predict_time]).any():
        found.timeline["duplicates"] = "worst"
        found.doubts.append("duplicates: of two scores at one time the worst counts, where seismometer keeps the first")
    kinds, actions = as_text(events.cells[names.type]), list[str]()
    for event in sorted(usage.events, key=lambda event: event.name != usage.primary_target):
        label, is_primary = f"event {quote(event.name)}", event.name == usage.primary_target
        held = [source for source in event.source if is_among(kinds, [source]).any()]
        if not (is_primary or event.usage in ("target", "intervention")):
            found.not_carried.append(f"{label}: it is no target or intervention. To audit it, add it under [outcomes]")
            continue
        if absent := [source for source in event.source if source not in held]:
            if is_primary and not held:
                raise InputError(f"data_usage.events: no row of {events.path.name} has the type {quote_some(absent)}.")
            found.not_carried.append(f"{label}: no row of {events.path.name} has the type {quote_some(absent)}")
        if held and (is_primary or event.usage == "target"):
            found.outcomes.setdefault(event.name, _outcome(event, held))
            found.not_carried += [f"{label}: {text}" for text in _differences(event)]
            values = as_text(events.cells.loc[is_among(kinds, held), names.value]).dropna() if value else None
            if values is not None and not is_among(values, (*YES, *NO)).all():
                found.doubts.append(f"{label}: it has values other than 0 and 1, and each of those counts as the event")
        elif held:
            actions += held
            if event.window_hr:
                found.not_carried.append(f"{label}: `window_hr`. The first such action counts, whenever it came")
    for outcome in found.outcomes.values():
        outcome["action"] = [action for action in dict.fromkeys(actions) if action not in outcome["event"]]
    if len(set(actions)) > 1:
        found.doubts.append(f"action: whichever comes first of {quote_some(dict.fromkeys(actions))} is the action")


def _outcome(event: Event, sources: list[str]) -> Section:
    # A window ends `offset_hr` before its event, so it opens that much earlier too.
    return {"event": sources, "within_hours": event.window_hr + event.offset_hr if event.window_hr else None}


def _differences(event: Event) -> Iterator[str]:
    """Yields each way in which a target is defined that the study cannot follow."""
    if event.window_hr and event.offset_hr > 0:
        yield (
            f"`offset_hr`. Scores less than {event.offset_hr:g} h before it count here, so the model may look "
            "better than in seismometer. The report's AUROC by horizon leaves late scores out"
        )
    if event.window_hr and event.offset_hr < 0:
        yield "`offset_hr`. No score at or after the event counts here"
    if event.aggregation_method not in ("max", None):
        yield f"`aggregation_method: {event.aggregation_method}`. An encounter's highest score counts here"
    if event.merge_strategy not in ("forward", None):
        yield f"`merge_strategy: {event.merge_strategy}`. Only the scores before the first such event count here"
    if event.impute_val not in (None, 1):
        yield "`impute_val`. An event with a time and no value counts here, and an encounter with no event had none"


def _add_models(found: TimelineProposal, config: Configuration, scores: RecordTable) -> None:
    """Adds the primary output for every target, and each other output for the primary target."""
    usage, (primary, *others) = config.usage, found.outcomes
    for output in dict.fromkeys([usage.primary_output, *usage.outputs]):
        if output not in scores.cells or (column := scores.column(output)).dtype.kind != "f":
            if output == usage.primary_output:
                scores.column(output, Need.NUMBER)
            found.not_carried.append(f"output {quote(output)}: {scores.path.name} has no such column of numbers")
            continue
        model = {"outcome": primary, "scores": output, **_scale_and_flag(found, column, config.metadata.thresholds)}
        found.models[output] = model
        if output == usage.primary_output:
            found.models |= {f"{output} for {name}": model | {"outcome": name} for name in others}
    if not (thresholds := config.metadata.thresholds):
        found.doubts.append(UNKNOWN_THRESHOLD)
    elif len(set(thresholds)) > 1:
        found.doubts.append("flag: seismometer does not say which threshold fires the alert; the highest was taken")
    if thresholds and len({model["scores"] for model in found.models.values()}) > 1:
        found.doubts.append("flag: as in seismometer, every output has the same thresholds; give each its own")


def _scale_and_flag(found: TimelineProposal, column: pd.Series, thresholds: list[float]) -> Section:
    """Seismometer's thresholds lie from 0 to 1 whatever the score's scale, and ours are on that scale."""
    low, high = column.min(), column.max()
    scale = "rank" if low < 0 or 1 < high <= PERCENT_ABOVE or high > 100 else "percent" if high > 1 else "probability"
    if scale == "rank":
        if thresholds:
            found.not_carried.append(
                f"thresholds: {quote(column.name)} reads as neither a probability nor a percentage, so the worst "
                "fifth of encounters are flagged. Give `flag` a threshold on the score's own scale"
            )
        return {"scale": scale, "flag": TOP_FIFTH}
    cuts = sorted({round(cut * (100 if scale == "percent" and cut <= 1 else 1), 10) for cut in thresholds})
    tiers = cuts[-MOST_TIERS:] if len(cuts) > 1 else None
    return {"scale": scale, "flag": {"threshold": cuts[-1]} if cuts else TOP_FIFTH, "tiers": tiers}


def _add_group(found: TimelineProposal, cohort: Cohort, encounters: RecordTable) -> None:
    name, label = cohort.source, f"cohort {quote(cohort.display_name or cohort.source)}"
    if name not in encounters.cells:
        found.not_carried.append(f"{label}: {encounters.path.name} has no column {quote(name)}")
        return
    if name in found.groups:
        found.not_carried.append(f"{label}: {quote(name)} is a group already, and can be split only one way")
        return
    column, splits = encounters.column(name), cohort.splits or []
    is_number = column.dtype.kind == "f" and not isinstance(encounters.cells[name].dtype, pd.CategoricalDtype)
    if is_number and splits and all(isinstance(edge, int | float) for edge in splits):
        found.groups[name] = {"bins": sorted(set(splits))}
    elif column.dtype.kind == "f" and column.nunique() > MOST_CODES:
        found.groups[name] = {"bins": suggested_bins(column)}
        found.doubts.append(f"{label}: it has many numbers and no `splits`, so it was cut at its quartiles")
    elif column.nunique() > MOST_COHORTS:
        found.not_carried.append(f"{label}: it has over {MOST_COHORTS} values, so seismometer drops it too")
        return
    else:
        found.groups[name] = {}
        if splits and not is_among(column.dropna(), splits).all():
            found.not_carried.append(f"{label}: `splits`. Every value is compared here, and not only those listed")
    if cohort.display_name not in ("", name):
        found.columns[name] = {"label": cohort.display_name}


def _add_filter(found: TimelineProposal, rule: Filter, encounters: RecordTable, people: np.ndarray) -> None:
    """Turns a filter by values into `data.exclude`, unless that would write a rare value into the study."""
    dropped = None
    if rule.source in encounters.cells and rule.kind == "exclude":
        dropped = rule.listed or None
    elif rule.source in encounters.cells and rule.kind == "include" and rule.listed:
        column = encounters.column(rule.source)
        others = column.mask(is_among(column, rule.listed))
        if len(common := common_values(others, people)) == others.nunique():
            dropped = [*common, ""] if column.isna().any() else [*common]
    if dropped is None:
        found.not_carried.append(
            f"filter on {quote(rule.source)}: the rows that it drops are audited here. Filter the table first, or "
            "list the values to leave out in `data.exclude`"
        )
    elif dropped:
        found.data.setdefault("exclude", {}).setdefault(rule.source, []).extend(dropped)


def _add_features(found: TimelineProposal, usage: Usage, encounters: RecordTable) -> None:
    """Seismometer's features are whatever it is to load, so they are searched, and not called the model's inputs."""
    taken = [*found.groups, *found.outcomes, usage.primary_output, *usage.outputs, usage.predict_time]
    if features := [name for name in usage.features if name not in (*taken, usage.entity_id, usage.context_id)]:
        profile = encounters.profile()
        found.searched = [name for name in features if name in profile.table]
        for name in (name for name in features if name not in found.searched):
            found.not_carried.append(f"feature {quote(name)}: {profile.unusable.get(name, 'there is no such column')}")


def _without_counterpart(config: Configuration) -> Iterator[str]:
    usage = config.usage
    if usage.censor_min_count > ITS_SMALLEST_COHORT:
        yield "`censor_min_count`: the public edition hides small groups by its own rules, which may show smaller ones"
    if usage.comparison_time not in ("", usage.predict_time):
        yield "`comparison_time`: trends follow the time of each encounter's first score"
    for name in config.other_settings:
        yield f"{quote(name)}: a study has nothing like it"
