"""Would other training data change the result? One group's share of it goes from 0 to 100%, and all else is fixed.

The idea is from Bilionis et al., "A framework for assessing algorithmic discrimination risks in training data"
(JAMIA Open). The definitions are our own; docs/training-data.md gives them.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.training_data import advice as training_advice
from generator.audits.training_data.design import SHARES, Design
from generator.audits.training_data.refits import Refits, refit
from generator.core.tables import MISSING, stack
from generator.errors import InputError
from generator.models.model import Model
from generator.models.protocols import Learner
from generator.problems import likely_fix, quote
from generator.stats.consistency import ARBITRARY_BELOW, distances, ks_by_chance, self_consistency
from generator.stats.set_measures import MEASURES
from generator.study.schema import NETWORKS, Pair
from generator.values import value_key

TABLES = (
    *("training_design", "training_performance", "training_value", "training_stability", "self_consistency"),
    *("training_claims", "training_advice"),
)


def run(context: AuditContext) -> list[pd.DataFrame]:
    named = [_design(context, pair) for pair in context.study.training_data.pairs]
    learners = _learners(context.primary, context.study.training_data.learners)
    designs = named or [_design(context, Pair(attribute=next(iter(context.study.groups))))]
    designs = list({(design.attribute.name, frozenset(design.groups)): design for design in designs}.values())
    usable = [design for design in designs if not design.obstacle]
    if not usable:
        raise CannotRun(f"There are too few patients to vary the training mix. {designs[0].obstacle}", "training_data")
    results = []
    for design, (name, learner) in product(usable, learners.items()):
        refits = refit(design, learner, context.workers)
        claims = training_advice.claims(design, refits, context.study.materiality)
        frames = [_performance(design, refits), _value(design, refits), *_stability(design, refits), claims]
        results.append([_keyed(frame, design, learner=name) for frame in frames])
    *measured, claims = map(stack, zip(*results, strict=True))
    claims = training_advice.judged(claims)
    described = stack([_keyed(_describe(design), design) for design in designs])
    return [described, *measured, claims, training_advice.advice(claims)]


def _learners(model: Model, names: Sequence[str]) -> dict[str, Learner]:
    own = {str(model.settings.train): model.learner} if model.learner else {}
    if not model.inputs:
        raise CannotRun("The model’s inputs are not listed.", f"models.{model.name}.features")
    if not names and not own:
        raise CannotRun(
            "The model was not trained here, and no learner is named in its place.", "training_data.learners"
        )
    if model.series and list(names) != list(own):
        raise CannotRun(
            "It would train the sequence model hundreds of times, which is done only on request, and no other learner "
            "takes readings.",
            'training_data.learners = ["lstm"]',
        )
    if others := [name for name in names if name in NETWORKS and name not in own]:
        raise InputError(f"training_data.learners: {quote(others[0])} needs the first model to be one; remove it.")
    from generator.models.train.learners import learner_named

    return {name: own.get(name) or learner_named(name, model.inputs) for name in names} or own


def _design(context: AuditContext, pair: Pair) -> Design:
    """With no group named, the largest recorded one that is big enough."""
    attribute, study = context.cohort.attributes[pair.attribute], context.study

    def named(setting: str) -> str:
        value = getattr(pair, setting)
        for group in attribute.groups:
            if value_key(group).replace("–", "-") == value_key(value).replace("–", "-"):
                return group
        problem = f"{quote(attribute.name)} has no group {quote(value)}; {likely_fix(value, attribute.groups)}"
        raise InputError(f"training_data.pairs.{setting}: {problem}")

    against = attribute.groups[attribute.reference] if pair.against is None else named("against")
    if pair.group is None:
        by_size = [attribute.groups[code] for code in np.argsort(-np.bincount(attribute.codes), kind="stable")]
        groups = [group for group in by_size if group not in (against, MISSING)]
    elif (groups := [named("group")]) == [against]:
        raise InputError(f"training_data.pairs: {quote(against)} is set against itself; name another in `against`.")
    if not groups:
        raise CannotRun("There is no second recorded group to vary.", "training_data.pairs")

    def design(group: str) -> Design:
        return Design(context.primary, study.training_data, study.seed, attribute, (group, against))

    return next((found for found in map(design, groups) if not found.obstacle), design(groups[0]))


def _keyed(frame: pd.DataFrame, design: Design, **more: str) -> pd.DataFrame:
    group, against = design.groups
    keys = {"model": design.model.name, "attribute": design.attribute.name, "group": group, "against": against, **more}
    return frame.assign(**keys)[[*keys, *frame]]


def _describe(design: Design) -> pd.DataFrame:
    frame = pd.DataFrame({"patients": design.groups, "reason": design.obstacle})
    if design.obstacle:
        return frame
    available = design.cells(np.flatnonzero(design.available))
    screened, column = design.screened[design.available], design.settings.exposure
    tested = design.tested_cells
    event = design.model.outcome.values[design.tested]
    exposure = design.model.cohort.table[column].to_numpy(float)[design.tested] if column else event * np.nan
    return frame.assign(
        available=available.rows(),
        share_today=available.rows() / available.rows().sum(),
        screened=available.rows(screened),
        screened_people=available.persons(screened),
        training_size=design.size,
        capped=design.cap < design.largest,
        training_rate=design.rate,
        tested=tested.rows(),
        tested_events=tested.rows(event == 1),
        test_set_size=np.rint(tested.total()),
        test_rate=tested.average(event),
        mean_exposure=tested.average(np.nan_to_num(exposure), np.isfinite(exposure).astype(float)),
    )


def _performance(design: Design, refits: Refits) -> pd.DataFrame:
    """The spread holds the middle 95% of single models on single test sets."""
    frames = []
    for side, group in enumerate(design.groups):
        for share, measured, values in zip(SHARES, refits.curve(side), refits.values[:, :, side], strict=True):
            low, high = np.quantile(values, [0.025, 0.975], axis=(0, 1))
            figures = {name: np.maximum(part, 0) for name, part in measured.estimate.columns().items()}
            figures["high"] = np.where(np.equal(MEASURES, MEASURES[-1]), figures["high"], figures["high"].clip(max=1))
            about = {"patients": group, "share": share, "metric": MEASURES}
            frames.append(pd.DataFrame(about | figures | {"spread_low": low, "spread_high": high}))
    return stack(frames)


def _value(design: Design, refits: Refits) -> pd.DataFrame:
    """What changes for `patients` when training goes from none of the data of `data_from` to nothing else."""
    frames = []
    for source, side in product((0, 1), repeat=2):
        curve = refits.curve(side)[:: -1 if source else 1]
        about = {"data_from": design.groups[source], "patients": design.groups[side], "metric": MEASURES}
        frames.append(pd.DataFrame(about | (curve[-1] - curve[0]).estimate.columns("change")))
    return stack(frames)


def _stability(design: Design, refits: Refits) -> tuple[pd.DataFrame, pd.DataFrame]:
    """By group, and by patient."""
    cells = design.tested_cells
    ids, summaries, singles = design.model.cohort.ids.to_numpy()[design.tested], [], []
    for share, votes in zip(SHARES, refits.flags.sum(axis=1), strict=True):
        consistency = self_consistency(votes, design.settings.draws)
        arbitrary = consistency < ARBITRARY_BELOW
        rate = cells.rate(arbitrary.astype(float))
        ks, wasserstein = distances(consistency, cells.weights, cells.codes == 0)
        summaries.append(
            pd.DataFrame({"patients": design.groups, "share": share, "n": cells.rows()}).assign(
                self_consistency=cells.average(consistency),
                **rate.columns("arbitrary"),
                fewest_people=np.minimum(cells.persons(arbitrary), cells.persons(~arbitrary)),
                ks=ks,
                ks_by_chance=ks_by_chance(rate.size),
                wasserstein=wasserstein,
            )
        )
        about = {"id": ids, "patients": np.take(design.groups, cells.codes), "share": share}
        singles.append(pd.DataFrame(about | {"votes": votes, "self_consistency": consistency}))
    return stack(summaries), stack(singles)


AUDIT = Audit("Varying the training data", TABLES, run, page="training-data")
