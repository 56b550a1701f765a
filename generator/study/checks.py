"""Settings that contradict each other, or name something that the study lacks.

These checks work on the settings as typed, so that they can be reported with the schema's.
"""

import codecs
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from generator.io.columns import Need
from generator.io.limits import MAX_ATTRIBUTES
from generator.problems import likely_fix, quote, quote_some
from generator.study.audit_settings import ALL
from generator.study.card_sections import OPTIONAL_SECTIONS, SECTIONS, section_key
from generator.study.column_uses import column_uses
from generator.study.data_settings import Data
from generator.study.follow_up import follow_up_problems
from generator.study.model_settings import NETWORKS
from generator.study.schema import annotated_settings
from generator.study.settings import NameOf, Settings, joined_names, names_at, names_in, sections, settings_at
from generator.study.timeline import timeline_problems
from generator.values import header_key, names_match

# A section, and settings of which it takes one at most.
ALTERNATIVES = {
    "split": ("holdout", "after", "column"),
    "groups.*": ("bins", "labels"),
    "outcomes.*": ("positive", "above", "top"),
    "models.*": ("train", "file", "scores"),
    "models.*.flag": ("top", "threshold"),
}
DISTINCT = ("models.*.features", "label_choice.models", "label_choice.measures", "trust.attributes")


# Settings whose columns reach a model, or the search for groups that it fails.
READ_BEFORE_THE_OUTCOME = ("models.*.features", "models.*.scores", "hidden_groups.columns", "groups", "data.site")
# `init` writes a choice that it could not make as `{ choose = [...] }`, with the candidates.
CHOOSE = "choose"
# The settings that may be left open: the question that each answers, and what else could settle it.
QUESTIONS = {
    "data.patient": ("Which column names the patient?", "If its repeats are different people, call it `not_patient`."),
    "outcomes.*.column": ("Which column is the outcome?", "Take it out of any list of inputs, too."),
    "outcomes.*.positive": ("Which values count as the outcome?", "If 1 or yes is, remove the setting."),
    "outcomes.*.follow_up.horizon": ("How far ahead does the model predict?", "It is in `unit`, or the column's own."),
    "outcomes.*.competing": ("Which values are events that rule the outcome out?", "If none is, remove the setting."),
    "models.*.scores": ("Which column holds the model's scores?", "The comment above it says what else to do."),
    "models.*.scale": ("What scale are the scores on?", ""),
    "timeline.scores.time": ("Which column says when each score was made?", ""),
    "timeline.events.time": ("Which column says when the event came?", "If none does, export one."),
    "timeline.events.type": ("Which column names each row's event?", ""),
    "timeline.start": ("Which column says when the encounter began?", ""),
    "timeline.end": ("Which column says when the encounter ended?", ""),
    "timeline.time_unit": ("What do the times count?", ""),
    "outcomes.*.event": ("Which event does the model predict?", ""),
}


def open_choices(settings: Settings) -> Iterator[str]:
    """Yields a problem for each choice that `init` left open and that nobody has made yet."""
    for pattern, (question, otherwise) in QUESTIONS.items():
        for key, value in settings_at(settings, pattern):
            if isinstance(value, Mapping) and isinstance(candidates := value.get(CHOOSE), list):
                listed = f" The candidates are {quote_some(candidates, 12)}." if candidates else ""
                advice = f"Write your choice in place of `{{ {CHOOSE} = … }}`. {otherwise}".strip()
                yield f"{key}: this is still open. {question}{listed} {advice}"


def inconsistencies(settings: Settings, *, fitted: Collection[str]) -> Iterator[str]:
    """Yields every such mistake. `fitted` names the models that the caller supplies."""
    yield from _times(settings)
    yield from _encodings(settings)
    for pattern, table in annotated_settings(NameOf).items():
        known = dict(sections(settings, table))
        for key, name in names_at(settings, pattern):
            if known and name not in known:
                yield f"{key}: {quote(name)} is not among the study's {table}; {likely_fix(name, known)}"
    for pattern, choices in ALTERNATIVES.items():
        for key, section in settings_at(settings, pattern):
            if len(given := _given(section, choices)) > 1:
                yield f"{key}: {' and '.join(map(quote, given))} cannot go together; keep one."
    for key, value in settings_at(settings, *DISTINCT):
        if repeated := [name for name, count in Counter(names_in(value)).items() if count > 1]:
            yield f"{key}: {quote_some(repeated)} is listed twice; remove one."
    yield from _groups(settings)
    yield from timeline_problems(settings)
    yield from follow_up_problems(settings)
    yield from _care(settings)
    yield from _remedies(settings)
    yield from _hidden_groups(settings)
    yield from _places(settings)
    yield from _policy(settings)
    models = dict(sections(settings, "models"))
    for name in fitted:
        if name not in models:
            yield f"`models=` has {quote(name)}, which is not among the study's models; {likely_fix(name, models)}"
    for name, model in models.items():
        yield from _model(f"models.{name}", model, is_fitted=name in fitted)
        yield from _leaked_inputs(f"models.{name}", model, settings)
    yield from _areas(settings)
    yield from drivers_as_inputs(settings)


def _given(section: Any, names: Collection[str]) -> list[str]:
    return [name for name in names for _, value in settings_at(section, name) if value not in ([], {})]


def _encodings(settings: Settings) -> Iterator[str]:
    for key, encoding in names_at(settings, "data.encoding", "areas.*.encoding"):
        try:
            codecs.lookup(encoding)
        except (LookupError, ValueError):
            yield f"{key}: there is no encoding {quote(encoding)}; use a name such as `cp1250` or `shift_jis`."


def _groups(settings: Settings) -> Iterator[str]:
    groups = dict(sections(settings, "groups"))
    if len(groups) > MAX_ATTRIBUTES:
        yield f"groups: there are {len(groups)} attributes, and the limit is {MAX_ATTRIBUTES}. Keep the main ones."
    if "all" in groups:
        yield "groups.all: the tables call the whole cohort `all`, so that name is taken. Rename the column."
    for key, phrase in settings_at(settings, "groups.*.phrase"):
        if isinstance(phrase, str) and "{}" not in phrase:
            yield f'{key}: {quote(phrase)} needs {{}} where the group\'s name goes, as in "patients on {{}}".'
    for key, labels in settings_at(settings, "groups.*.labels.*"):
        if isinstance(labels, str) and not labels.strip():
            yield f'{key}: the label is empty. To count this value as not recorded, label it "Missing".'


def _times(settings: Settings) -> Iterator[str]:
    times = {header_key(name) for _, name in names_at(settings, "data.time")}
    for use in column_uses(settings):
        if header_key(use.column) in times and use.need in (Need.INPUT, Need.NUMBER):
            yield f"{use.key}: {quote(use.column)} is `data.time`, so it is read as dates. Name a column of numbers."
    if _given(settings, ["split.after"]) and not _given(settings, ["data.time"]):
        yield "split.after: this needs `data.time`, the column that holds each row's date."
    for key in _given(settings, ["data.from", "data.until"]):
        if not _given(settings, ["data.time"]):
            yield f"{key}: this needs `data.time`, the column that holds each row's date."
    with suppress(ValidationError):
        period = Data.model_validate(dict(settings_at(settings.get("data"), "from", "until")))
        if period.from_ and period.until and period.until < period.from_:
            yield f"data.until: {period.until} comes before `data.from`, which is {period.from_}. Change one of them."
    if any(days for _, days in settings_at(settings, "drift.outcome_days")) and not _given(settings, ["data.time"]):
        yield "drift.outcome_days: this needs `data.time`, the column that holds each row's date."


def _hidden_groups(settings: Settings) -> Iterator[str]:
    answers = {header_key(str(outcome.get("column") or name)) for name, outcome in sections(settings, "outcomes")}
    for key, column in names_at(settings, "hidden_groups.columns"):
        if header_key(column) in answers:
            yield f"{key}: {quote(column)} is an outcome, so it would always mark out a group; remove it."


def _places(settings: Settings) -> Iterator[str]:
    for key, capacity in settings_at(settings, "places.capacity"):
        if isinstance(capacity, float) and capacity > 1 and capacity % 1 > 0:
            yield f"{key}: {quote(capacity)} should be a share below 1, such as 0.1, or a whole number of places."
    models = [model for _, model in sections(settings, "models")]
    # A saved model that lists no features names its own, later.
    if all(model.get("features") or model.get("scores") for model in models):
        inputs = {header_key(name): name for model in models for name in names_in(model.get("features"))}
        for key, name in names_at(settings, "places.modifiable"):
            if header_key(name) not in inputs:
                yield f"{key}: {quote(name)} is not an input of any model; {likely_fix(name, inputs.values())}"


def _policy(settings: Settings) -> Iterator[str]:
    for key, value in settings_at(settings, "policy.observed_to_expected", "policy.calibration_slope"):
        ends = [end for end in value if isinstance(end, int | float)] if isinstance(value, list) else []
        if len(ends) == 2 and not ends[0] < ends[1]:
            yield f"{key}: {quote(value)} should give the lower limit first, as in `[0.8, 1.25]`."
    for key, name in names_at(settings, "policy.card_sections"):
        if name != ALL and not section_key(name):
            fix = likely_fix(name, SECTIONS + OPTIONAL_SECTIONS)
            yield f"{key}: {quote(name)} is not among a card's sections; {fix}"


def _remedies(settings: Settings) -> Iterator[str]:
    models, outcomes = dict(sections(settings, "models")), dict(sections(settings, "outcomes"))
    inputs = [name for model in models.values() for name in names_in(model.get("features"))]
    for key, name in names_at(settings, "remedies.protected"):
        if name not in inputs and name not in dict(sections(settings, "groups")):
            yield f"{key}: {quote(name)} is not an input of any model; {likely_fix(name, inputs)}"
    named = [name for _, name in names_at(settings, "remedies.model")]
    model = models.get(next(iter(named or models), ""), {})
    for key, label in settings_at(settings, "remedies.label"):
        if label == model.get("outcome"):
            yield f"{key}: {quote(label)} is what the model predicts already; name another outcome."
        elif (outcomes.get(str(label), {}).get("column") or label) in names_in(model.get("features")):
            yield f"{key}: {quote(label)} comes from one of the model's inputs; name another outcome."


def _model(key: str, model: Settings, *, is_fitted: bool) -> Iterator[str]:
    if not is_fitted and not _given(model, ALTERNATIVES["models.*"]):
        yield f'{key}: give its source: `scores = "COLUMN"`, `file = "model.json"` or `train = "xgboost"`.'
    if model.get("train"):
        if not is_fitted and not _given(model, ["features"]):
            yield f"{key}.features: a model that is trained here needs a list of the columns to learn from."
        if model.get("scale") in ("percent", "rank"):
            yield f"{key}.scale: a model that is trained here gives probabilities; remove `scale`."
    elif model.get("params"):
        yield f"{key}.params: these apply only with `train`; remove them."
    if model.get("direction") == "lower" and not (model.get("scores") and model.get("scale") == "rank"):
        yield f'{key}.direction: a risk is worse when higher. "lower" is for `scores` with `scale = "rank"`.'
    if model.get("tiers") and not model.get("scores"):
        yield f"{key}.tiers: these apply only with `scores`; remove them."
    if isinstance(model.get("flag"), Mapping) and not any(value is not None for value in model["flag"].values()):
        yield f"{key}.flag: give one rule, `{{ top = 0.2 }}` or `{{ threshold = 0.3 }}`."
    for kind in NETWORKS.keys() & names_in(model.get("train")):
        yield from _network_params(f"{key}.params", kind, model.get("params"))
    if model.get("driver") and model.get("train") != "network":
        yield f'{key}.driver: only `train = "network"` learns a driver. Change `train`, or remove this.'


def _leaked_inputs(key: str, model: Settings, settings: Settings) -> Iterator[str]:
    outcomes = {name: outcome.get("column") or name for name, outcome in sections(settings, "outcomes")}
    answers = {header_key(column) for name in names_in(model.get("outcome")) for column in names_in(outcomes.get(name))}
    identifiers = {header_key(column): setting for setting, column in names_at(settings, "data.id", "data.patient")}
    for setting in ("features", "scores"):
        for column in names_in(model.get(setting)):
            if header_key(column) in answers:
                yield f"{key}.{setting}: {quote(column)} is the outcome that this model predicts; remove it."
            elif header_key(column) in identifiers:
                yield f"{key}.{setting}: {quote(column)} is `{identifiers[header_key(column)]}`; remove it."


def _care(settings: Settings) -> Iterator[str]:
    for _, treated in names_at(settings, "data.treated"):
        if settings.get("timeline"):
            yield (
                "data.treated: this cannot be combined with [timeline], since care also changes the later scores. "
                "Remove it, and name the care as an outcome's `action` to see who was flagged before it."
            )
        for name, outcome in sections(settings, "outcomes"):
            if header_key(treated) in map(header_key, names_in(outcome.get("column") or name)):
                yield f"data.treated: {quote(treated)} is the outcome. Name the column that says who got the care."
            if outcome.get("follow_up"):
                yield (
                    f"data.treated: this cannot be combined with `outcomes.{name}.follow_up`, since care may begin at "
                    "any time during follow-up. Remove one of them."
                )


def drivers_as_inputs(settings: Settings) -> Iterator[str]:
    """Yields a problem for each setting that would let a model or a search see a driver column, or the care given."""
    drivers = {header_key(name) for _, name in names_at(settings, "models.*.driver.column")}
    for key, column in names_at(settings, *READ_BEFORE_THE_OUTCOME):
        if header_key(column) in drivers:
            yield (
                f"{key}: {quote(column)} is the driver, which is recorded only after the outcome and so gives it "
                "away; remove it."
            )
    for _, treated in names_at(settings, "data.treated"):
        for key, column in names_at(settings, *READ_BEFORE_THE_OUTCOME):
            if header_key(column) == header_key(treated):
                yield f"{key}: {quote(column)} is `data.treated`, which comes after the flag; remove it."


def _network_params(key: str, kind: str, params: Any) -> Iterator[str]:
    try:
        NETWORKS[kind].model_validate(params if isinstance(params, Mapping) else {})
    except ValidationError as error:
        for item in error.errors():
            name = item["loc"][0]
            if item["type"] == "extra_forbidden":
                yield f"{key}.{name}: {kind} has no such setting; {likely_fix(name, NETWORKS[kind].model_fields)}"
            else:
                yield f"{key}.{name}: {quote(item['input'])}{item['msg'].removeprefix('Input')}."


def _areas(settings: Settings) -> Iterator[str]:
    areas, owners = sections(settings, "areas"), dict[str, str]()
    for name, area in areas:
        key, joined = f"areas.{name}", joined_names(area)
        if not joined:
            yield f'{key}.columns: list the columns to join, as in `columns = ["poverty_rate"]`.'
        for column in joined:
            if owner := owners.get(header_key(column)):
                fix = (
                    "remove or rename one" if owner == key else 'give one table a setting such as `prefix = "county_"`'
                )
                yield f"{key}: {quote(column)} is already a column of `{owner}`; {fix}."
            owners[header_key(column)] = key
        for code in names_in(area.get("key") or area.get("code")):
            if any(names_match(code, column) for column in names_in(area.get("columns"))):
                yield f"{key}.columns: {quote(code)} holds the area codes, which the data already has; remove it."
        for index, parts in sections(area, "indices"):
            listed = [header_key(part) for way in ("higher", "lower") for part in names_in(parts.get(way))]
            if not listed:
                yield f'{key}.indices.{index}: list its parts by direction, as in `higher = ["poverty_rate"]`.'
            elif len(set(listed)) < len(listed):
                yield f"{key}.indices.{index}: {quote(max(listed, key=listed.count))} is listed twice; remove one."
    for key, code in names_at(settings, "areas.*.code"):
        if header_key(code) in owners:
            yield f"{key}: {quote(code)} is itself joined from an area table; name a column of the patients' data."
