"""Outcomes as they would have been without the care that follows a flag: those of the untreated, reweighted.

Flag rates and the cut of a top share stay those of all patients. Other figures are estimates, which plain counts need
not match.

Nearly all flagged patients may be treated overall, in a group or site, since some quarter, or at the highest scores:

- With enough untreated people left (`few_untreated`), every figure is given, but a fault that only they show is not put
  down to the model.
- With fewer in a group or site, or any number since some quarter (`too_few_untreated`), those patients are set aside,
  flagged or not. They count only in flag rates and in the table `care`.
- With fewer overall, only flag rates and the calibration of the unflagged are given.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from generator.cohort.cohort import Attribute, Cohort
from generator.cohort.groups import site_attribute
from generator.cohort.outcomes import BLANK, without_placeholders
from generator.core.care import Care, Saturation
from generator.core.tables import EVERYONE
from generator.errors import InputError
from generator.models.model import Model
from generator.problems import counted, quote, quote_some
from generator.stats.propensity import before_start, treatment_index, untreated_weights
from generator.study.schema import Study
from generator.values import NO, YES, is_among

# "Nearly all" is more than this share of the flagged.
NEARLY_ALL, LEVEL = 0.9, 0.001
# Beyond that, the untreated stand for the rest only if they are this many people, and this share of the flagged.
FEWEST_UNTREATED, LEAST_UNTREATED = 30, 0.04
# Groups, sites and periods are set aside only while this share of the patients is left.
LEAST_LEFT = 0.2
HIGHEST_SCORES, USUAL_FLAG_RATE = 1 / 3, 0.2
MOST_QUARTERS = 20


def without_care(study: Study, cohort: Cohort, scored: Mapping[str, Model]) -> Cohort:
    """Returns the cohort with treated rows censored, and the others weighted up. Care follows the first of `scored`."""
    programme = Programme(study, cohort, list(scored.values()))
    care, inverse = programme.care, programme.inverse_probabilities
    outcomes = {}
    for name, outcome in cohort.outcomes.items():
        censored = outcome.known & (care.treated | care.set_aside)
        values, weights = np.where(censored, np.nan, outcome.values), outcome.weights * np.where(censored, 1, inverse)
        if len(np.unique(values[~np.isnan(values) & cohort.held_out])) < 2 <= len(np.unique(outcome.values[censored])):
            raise InputError(
                f"data.treated: too few held-out patients went untreated to judge a model on {quote(name)}. Check that "
                f"{quote(study.data.treated)} is 1 or yes only for those who got the care that the flag prompts."
            )
        outcomes[name] = replace(outcome, values=values, weights=weights, censored=outcome.censored | censored)
    return replace(cohort, outcomes=outcomes, care=care)


@dataclass(frozen=True)
class Programme:
    """A programme treats some patients. `models` are those with scores that staff could have seen, if there are any."""

    study: Study
    cohort: Cohort
    models: list[Model]

    @cached_property
    def care(self) -> Care:
        found, held_out = self._saturations(), self.cohort.held_out
        lost = np.zeros(len(self.cohort), dtype=bool)
        for saturation in found:
            lost |= saturation.members & saturation.unknowable
        if only_unflagged := bool(np.mean(~lost[held_out]) < LEAST_LEFT):
            lost[:] = True
            if not found[-1].members.all():
                found = [Saturation(EVERYONE, EVERYONE, lost, unknowable=True)]
        # A model may still learn from the unflagged patients of a group that it cannot be judged on.
        set_aside = lost & (self._flagged | (held_out & (not only_unflagged)))
        model = self.models[0].name if self.models else self.study.primary_model
        return Care(model, self._treated, self._offered, tuple(found), set_aside, only_unflagged)

    @cached_property
    def inverse_probabilities(self) -> np.ndarray:
        """The flagged and the others each have a regression of their own, as do the rows from before the programme."""
        inverse, strata = np.ones(len(self.cohort)), 2 * self._offered + self._flagged
        scores = [self._scores, *(np.nan_to_num(model.scores, nan=-np.inf) for model in self.models[1:])]
        factors = [own.codes for own in self._attributes] + [model.flagged * 1 for model in self.models[1:]]
        factors.append(self._periods)
        for stratum in np.unique(strata):
            rows = (strata == stratum) & ~self.care.set_aside
            if rows.any():
                given = [own[rows] for own in scores], [own[rows] for own in factors]
                inverse[rows] = untreated_weights(self._treated[rows], self.cohort.weights[rows], *given)
        return inverse

    def _saturations(self) -> list[Saturation]:
        """Finds the fewest sets that hold the saturated rows, starting with the one most in excess of "nearly all"."""
        found, left = list[Saturation](), self.cohort.held_out & self._flagged
        candidates = [own for own in self._candidates() if (own.members & left).any()]
        while True:
            sizes = [(own, int((own.members & left).sum())) for own in candidates]
            shares = [(self._treated[own.members & left].mean(), size, own) for own, size in sizes if size]
            shares = [each for each in shares if each[0] > NEARLY_ALL and self._stands_out(each[2].members, left)]
            shares = [each for each in shares if each[1] >= FEWEST_UNTREATED or not each[2].highest_scores]
            if not shares:
                return found
            share, _, best = max(shares, key=lambda each: (each[1] * (each[0] - NEARLY_ALL), each[1]))
            untreated = len(np.unique(self.cohort.people[best.members & left & ~self._treated]))
            # Results are followed period by period, which would part even many untreated patients into handfuls.
            unknowable = untreated < FEWEST_UNTREATED or 1 - share < LEAST_UNTREATED or bool(best.since)
            found.append(replace(best, unknowable=unknowable))
            if best.highest_scores and unknowable:
                found[-1] = replace(found[-1], members=np.ones_like(left))
                return found
            left = left & ~best.members

    def _stands_out(self, members: np.ndarray, flagged: np.ndarray) -> bool:
        """Whether more of these were treated than of the rest, beyond chance. A small group is often full by luck."""
        own, rest = self._treated[members & flagged], self._treated[~members & flagged]
        return not len(rest) or bool(bdtrc(own.sum() - 1, len(own), rest.mean()) < LEVEL)

    def _candidates(self) -> Iterator[Saturation]:
        everyone = Saturation(EVERYONE, EVERYONE, np.ones(len(self.cohort), dtype=bool), unknowable=False)
        yield everyone
        for attribute in self._attributes:
            for code, group in enumerate(attribute.groups):
                yield replace(everyone, attribute=attribute.name, group=group, members=attribute.codes == code)
        quarters = self._quarters
        for quarter in sorted(quarters[self._offered].dropna().unique()):
            since = self._offered & (quarters >= quarter).to_numpy()
            if (since & self._flagged & self.cohort.held_out).sum() >= FEWEST_UNTREATED:
                yield replace(everyone, members=since, since=str(quarter))
        if self._flagged.any():
            highest = self._scores >= np.quantile(self._scores[self._flagged], 1 - HIGHEST_SCORES)
            yield replace(everyone, members=highest, highest_scores=True)

    @cached_property
    def _treated(self) -> np.ndarray:
        """A blank means no, unless the patient was flagged and the column has a plain no for others."""
        name = str(self.study.data.treated)
        column = self.cohort.table[name]
        treated, plain_no = is_among(column, YES).to_numpy(), is_among(column, NO).to_numpy()
        blank = (column.isna() | is_among(column, BLANK)).to_numpy()
        if len(others := column[~(treated | plain_no | blank)].value_counts()):
            raise InputError(
                f"data.treated: the column {quote(name)} holds {quote_some(others.index.tolist())}. It must say "
                "whether each patient got the care: 1 or yes, and 0 or no."
            )
        if treated.all():
            raise InputError(
                f"data.treated: {quote(name)} is yes in every row, so nobody is left to judge a model on. Add the "
                "patients who were not treated."
            )
        unknown = blank & (self.models[0].flagged if self.models else False)
        if unknown.any() and plain_no.any():
            raise InputError(
                f"data.treated: {quote(name)} is empty for flagged patients in {counted(int(unknown.sum()))}, though "
                "it says no for others. Fill in whether they got the care."
            )
        if blank.any():
            self.cohort.notes.append(f"data.treated: a blank is read as not treated, in {counted(int(blank.sum()))}.")
        if not treated.any():
            self.cohort.notes.append(f"data.treated: {quote(name)} says that nobody was treated.")
        return treated

    @cached_property
    def _scores(self) -> np.ndarray:
        if self.models:
            return np.nan_to_num(self.models[0].scores, nan=-np.inf)
        features = dict.fromkeys(name for model in self.study.models.values() for name in model.features)
        return treatment_index(self.cohort.table[list(features)], self._treated)

    @cached_property
    def _flagged(self) -> np.ndarray:
        """Where every model is trained here, the patients who are likeliest to be treated stand for the flagged."""
        if self.models:
            return self.models[0].flagged
        share = self.study.models[self.study.primary_model].flag.top or USUAL_FLAG_RATE
        return self._scores > np.quantile(self._scores, 1 - share)

    @cached_property
    def _attributes(self) -> list[Attribute]:
        sites = site_attribute(self.cohort, self.study.data.site)
        return list((self.cohort.attributes | ({sites.name: sites} if sites else {})).values())

    @cached_property
    def _times(self) -> pd.Series:
        table, name = self.cohort.table, self.study.data.time
        return without_placeholders(table[name]) if name else pd.Series(pd.NaT, table.index, "datetime64[ns]")

    @cached_property
    def _quarters(self) -> pd.Series:
        return self._times.dt.to_period("Q")

    @cached_property
    def _periods(self) -> np.ndarray:
        """Quarters are numbered from 1, and merged if they are many. A row with no date has 0."""
        codes, quarters = pd.factorize(self._quarters, sort=True)
        return codes // (len(quarters) // MOST_QUARTERS + 1) + 1

    @cached_property
    def _offered(self) -> np.ndarray:
        """Each site may begin on its own day."""
        days = (self._times - self._times.min()).dt.days.to_numpy(float, na_value=np.nan)
        early, sites = (
            before_start(days, self._treated, self._flagged),
            site_attribute(self.cohort, self.study.data.site),
        )
        for rows in (sites.codes == code for code in range(len(sites.groups))) if sites else ():
            early[rows] |= before_start(days[rows], self._treated[rows], self._flagged[rows])
        return ~early
