"""An outcome at a horizon, from how long each patient was followed and what ended it.

A patient who was lost before the horizon is censored. The others are weighted by the inverse of their probability of
remaining uncensored, so that they stand for everyone.

A row whose status is blank or unknown has no outcome. `n` and `events` count real patients with a known outcome, as do
the counts of those who gain or lose a flag, or are in a hidden group. Shares of places are estimates. Intervals take
the weights as known, which widens them most early in a curve.

scikit-survival fits one censoring curve for everyone, and gives the Rotterdam model an AUROC of 0.6806. One stratum
here gives 0.6807, since a case is weighted just before any censoring on its day. Strata by hormone therapy give 0.6814,
and by tumour grade 0.6728.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from generator.cohort.cohort import Attribute
from generator.cohort.rows import require_values
from generator.core.outcomes import Ending, Factor, FollowUp, Outcome
from generator.errors import InputError
from generator.problems import Problems, counted, likely_fix, quote, quote_some
from generator.stats.censoring import FEWEST_FOLLOWED, Stratum
from generator.study import follow_up as declared
from generator.study.schema import Study
from generator.values import cell_text, is_among

# Follow-up is thin where less than this share remains at the horizon, so that one patient stands for over ten.
THIN = 0.1
# With few rows followed to the horizon a stratum needs this share to be estimated, and with none, most of it.
LEAST_IF_FEW, LEAST_IF_NONE = 0.2, 0.5
MONTHS_IN, MOST_MONTHS = {"months": 1.0, "years": 12.0}, 1200
QUARTILES, MOST_CATEGORIES = (0.25, 0.5, 0.75), 30


def at_horizon(
    name: str,
    status: Outcome,
    table: pd.DataFrame,
    held_out: np.ndarray,
    attributes: Iterable[Attribute],
    study: Study,
    notes: list[str],
) -> Outcome:
    """Returns the outcome at the horizon. `status` says whether the event ended each row's follow-up, at any time."""
    settings, key = study.outcomes[name].follow_up, f"outcomes.{name}.follow_up"
    assert settings is not None
    problems = Problems()
    with problems.gathered():
        times = _lengths(table[status.known], settings, key).reindex(table.index).to_numpy(float)
    with problems.gathered():
        competing = _competing(table[study.outcome_column(name)], name, study, notes) & status.no_event
    problems.report()
    in_time = times <= settings.horizon
    cases = {
        Ending.UNKNOWN: ~status.known,
        Ending.EVENT: status.event & in_time,
        Ending.COMPETING: competing & in_time,
        Ending.LOST: times < settings.horizon,
    }
    endings = np.select(list(cases.values()), list(cases), Ending.FOLLOWED).astype(np.int8)
    _check_horizon(times, endings, held_out, name, study)

    factors = [Factor(attribute.codes) for attribute in attributes]
    if study.data.site and study.data.site not in study.groups:
        factors.append(Factor(pd.factorize(table[study.data.site], sort=True, use_na_sentinel=False)[0]))
    factors += _covariates(name, table, study)
    nobody, lost = np.zeros(len(table), dtype=bool), endings == Ending.LOST
    follow_up = FollowUp(
        times, endings, status.event | competing, settings.horizon, factors, np.ones(len(table)), nobody, nobody
    )
    values = np.where(status.known & ~lost, endings == Ending.EVENT, np.nan)
    # Each side of the split is estimated alone, so that no held-out row has a part in training.
    outcome = reweighted(Outcome(values, status.weights, lost, follow_up), status.weights, [held_out, ~held_out])
    notes.append(
        f"{key}: within {settings.at_horizon}, {counted((endings == Ending.EVENT).sum())} had the event, "
        + (f"{(endings == Ending.COMPETING).sum():,} a competing one, " if competing.any() else "")
        + f"and {lost.sum():,} were censored."
    )
    return outcome


def reweighted(
    outcome: Outcome, weights: np.ndarray, parts: Sequence[np.ndarray], *, keep_thin: bool = True
) -> Outcome:
    """Returns the outcome with its censoring weights estimated within each of these `parts` of the cohort.

    A stratum that cannot be estimated is set aside whole, since its known outcomes are mostly its early events. With
    `keep_thin`, a part that would lose every stratum is kept as one.
    """
    follow_up = outcome.follow_up
    assert follow_up is not None
    inverse, thin, set_aside = np.ones(len(weights)), follow_up.thin.copy(), follow_up.set_aside.copy()
    for part in parts:
        due = part & (follow_up.endings != Ending.UNKNOWN) & ~follow_up.set_aside
        if not (due & follow_up.lost).any():
            continue
        whole = Stratum.of(due, follow_up.times, follow_up.lost, follow_up.horizon)
        covariates = whole.related([factor for factor in follow_up.factors if not factor.named])
        strata = list(whole.divided([*(factor for factor in follow_up.factors if factor.named), *covariates]))
        is_pooled = keep_thin and whole.followed.any() and not any(_is_estimable(own, weights) for own in strata)
        for stratum in [whole] if is_pooled else strata:
            uncensored, is_estimable = stratum.uncensored(weights), _is_estimable(stratum, weights)
            thin[stratum.rows] = uncensored[-1] < THIN or not is_estimable
            if is_estimable or is_pooled:
                inverse[stratum.rows] = np.where(stratum.lost, 1, 1 / uncensored[:-1])
            else:
                set_aside[stratum.rows] = True
    return Outcome(
        np.where(set_aside, np.nan, outcome.values),
        outcome.weights / follow_up.inverse_probabilities * inverse,
        outcome.censored | set_aside,
        replace(follow_up, inverse_probabilities=inverse, thin=thin, set_aside=set_aside),
    )


def _is_estimable(stratum: Stratum, weights: np.ndarray) -> bool:
    followed = stratum.followed.sum()
    least = LEAST_IF_FEW if followed else LEAST_IF_NONE
    return bool(followed >= FEWEST_FOLLOWED or stratum.uncensored(weights)[-1] >= least)


def _covariates(name: str, table: pd.DataFrame, study: Study) -> Iterator[Factor]:
    """Yields the scores and inputs of the outcome's models, since sicker patients are often followed differently."""
    # The worst of scores over time rises with the length of follow-up, and so may not be used to explain it.
    models = [model for own, model in study.models.items() if model.outcome == name and own not in study.timed_models]
    for column in dict.fromkeys(own for model in models for own in (model.scores, *model.features) if own):
        values = table[column]
        if values.dtype.kind == "f" and values.notna().any():
            yield Factor(np.searchsorted(values.quantile(QUARTILES), values).astype(np.int8), named=False, ordered=True)
        elif values.nunique() <= MOST_CATEGORIES:
            yield Factor(pd.factorize(values, sort=True, use_na_sentinel=False)[0].astype(np.int8), named=False)


def _lengths(table: pd.DataFrame, settings: declared.FollowUp, key: str) -> pd.Series:
    """Returns how long each row was followed, in the unit of the horizon."""
    if settings.column:
        lengths = table[settings.column]
        require_values(lengths, f"{key}.column")
        if len(negative := lengths[lengths < 0].sort_index()):
            raise InputError(
                f"{key}.column: {quote(settings.column)} is negative in {counted(len(negative))} (first in row "
                f"{negative.index[0]}, as {quote(negative.iloc[0])}), and follow-up cannot end before it starts. "
                "Correct those rows, or leave them out in `data.exclude`."
            )
        return lengths
    start, end = table[settings.start], table[settings.end[-1]]
    for column in reversed(settings.end[:-1]):
        end = table[column].fillna(end)
    require_values(start, f"{key}.start")
    require_values(end.rename(settings.end[-1]), f"{key}.end")
    if (end == end.dt.normalize()).all():
        # An end with no time of day may still come after a start on the same day.
        start = start.dt.normalize()
    if len(early := end.index[end < start]):
        raise InputError(
            f"{key}.end: {quote_some(settings.end)} is before {quote(settings.start)} in {counted(len(early))} (first "
            f"in row {early.min()}). Correct the dates, and check that `start` and `end` are not swapped."
        )
    months = settings.horizon * MONTHS_IN.get(settings.time_unit, np.nan)
    if months.is_integer() and months <= MOST_MONTHS:
        # Five years are 1,826 days or 1,827, and whoever was seen on the anniversary has reached the horizon.
        return settings.horizon * ((end - start) / (start + pd.DateOffset(months=int(months)) - start))
    return (end - start).dt.total_seconds() / (86_400 * declared.DAYS_IN[settings.time_unit])


def _competing(column: pd.Series, name: str, study: Study, notes: list[str]) -> np.ndarray:
    listed, held = study.outcomes[name].competing, pd.Series(column.value_counts().index[:1000])
    absent = [
        f"outcomes.{name}.competing: no row has {quote(value)}; {likely_fix(value, map(cell_text, held))}"
        for value in listed
        if not is_among(held, [value]).any()
    ]
    if listed and len(absent) == len(listed):
        raise InputError(*absent)
    notes += absent
    return is_among(column, listed).to_numpy()


def _check_horizon(times: np.ndarray, endings: np.ndarray, held_out: np.ndarray, name: str, study: Study) -> None:
    settings, key = study.outcomes[name].follow_up, f"outcomes.{name}.follow_up.horizon"
    assert settings is not None
    is_trained = any(model.train for model in study.models.values() if model.outcome == name)
    sides = {"": np.ones(len(times), dtype=bool), "held-out ": held_out} | (
        {"training ": ~held_out} if is_trained else {}
    )
    unit = "The horizon is in the column's own unit." if settings.column else "The horizon is in days, or in `unit`."
    for side, rows in sides.items():
        known = rows & (endings != Ending.UNKNOWN)
        if known.any() and (longest := times[known].max()) < settings.horizon:
            raise InputError(
                f"{key}: no {side}row was followed as far as {settings.horizon:g}, so the risk by then cannot be "
                f"estimated. Choose a shorter horizon{', or another [split]' if side else ''}. {unit} The longest "
                f"follow-up is {longest:g}."
            )
    if not (endings == Ending.EVENT).any():
        raise InputError(f"{key}: no row has the event by {settings.horizon:g}. Choose a longer horizon. {unit}")
