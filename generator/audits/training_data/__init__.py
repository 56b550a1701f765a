"""Would other training data change the result? One group's share of it goes from 0 to 100%, and all else is fixed.

The idea is from Bilionis et al., "A framework for assessing algorithmic discrimination risks in training data"
(JAMIA Open). The definitions are our own.

Training sets have one size and one outcome rate. Test sets are the same for every model, and are never screened for
outliers. Shares and rates are weighted, and the learner gets the weights. A group's training value is the change in
each measure when one group's share goes from 0 to 100%. The interval of the share of arbitrary flags counts the test
patients only.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.training_data import tables
from generator.audits.training_data.design import SHARES, Design
from generator.audits.training_data.refits import Refits, refit, start_processes
from generator.audits.training_data.tables import Advice, Claim, ClaimVerdict
from generator.core.decisions import ALPHA
from generator.core.metrics import METRICS
from generator.core.tables import GROUP_KEYS, MISSING, left_join, stack
from generator.errors import InputError
from generator.models.model import Model
from generator.models.protocols import Learner
from generator.models.train.learners import learner_named
from generator.problems import likely_fix, quote
from generator.stats import training_value as statistics
from generator.stats.significance import holm
from generator.stats.training_value import ARBITRARY_BELOW, MEASURES
from generator.study.audit_settings import Materiality, Pair
from generator.study.model_settings import NETWORKS
from generator.values import value_key

EXPERIMENT = [*GROUP_KEYS, "against", "learner"]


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
        claims = _claims(design, refits, context.study.materiality)
        frames = [_performance(design, refits), _value(design, refits), *_stability(design, refits), claims]
        results.append([_keyed(frame, design, learner=name) for frame in frames])
    *measured, claims = map(stack, zip(*results, strict=True))
    claims = _with_verdicts(claims)
    advice = claims.groupby(EXPERIMENT, sort=False, observed=True).apply(_advice, include_groups=False).reset_index()
    return [stack([_keyed(_describe(design), design) for design in designs]), *measured, claims, advice]


def _learners(model: Model, names: Sequence[str]) -> dict[str, Learner]:
    own = {str(model.settings.train): model.learner} if model.learner else {}
    if not model.inputs:
        raise CannotRun("The model’s inputs are not listed.", f"models.{model.name}.features")
    if not names and not own:
        raise CannotRun(
            "The first model was not trained here, and no learner is named in its place.", "training_data.learners"
        )
    if model.series and list(names) != list(own):
        raise CannotRun(
            "It would train the sequence model hundreds of times, which is done only on request, and no other learner "
            "takes readings.",
            'training_data.learners = ["lstm"]',
        )
    if others := [name for name in names if name in NETWORKS and name not in own]:
        raise InputError(f"training_data.learners: {quote(others[0])} needs the first model to be one; remove it.")
    return {name: own.get(name) or learner_named(name, model.inputs) for name in names} or own


def _design(context: AuditContext, pair: Pair) -> Design:
    """Where the study names no group, it is the largest recorded one that can be compared."""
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
    refused = []
    for group in groups:
        design = Design(context.primary, study.training_data, study.seed, attribute, (group, against))
        if not design.obstacle:
            return design
        refused.append(design)
    return refused[0]


def _keyed(frame: pd.DataFrame, design: Design, **more: str) -> pd.DataFrame:
    group, against = design.groups
    keys = {"model": design.model.name, "attribute": design.attribute.name, "group": group, "against": against, **more}
    return frame.assign(**keys)[[*keys, *frame]]


def _describe(design: Design) -> pd.DataFrame:
    frame = pd.DataFrame({"patients": design.groups, "reason": str(design.obstacle or "")})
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
        capped=design.capped,
        training_rate=design.rate,
        tested=tested.rows(),
        tested_events=tested.rows(event == 1),
        test_set_size=np.rint(tested.total()),
        test_rate=tested.average(event),
        mean_exposure=tested.average(np.nan_to_num(exposure), np.isfinite(exposure).astype(float)),
    )


def _performance(design: Design, refits: Refits) -> pd.DataFrame:
    frames, highest = [], [METRICS[name].bounds[1] for name in MEASURES]
    for side, group in enumerate(design.groups):
        for share, measured, values in zip(SHARES, refits.curve(side), refits.values[:, :, side], strict=True):
            low, high = np.quantile(values, [0.025, 0.975], axis=(0, 1))
            figures = {name: np.maximum(part, 0) for name, part in measured.estimate.columns().items()}
            figures["high"] = np.minimum(figures["high"], highest)
            about = {"patients": group, "share": share, "metric": MEASURES}
            frames.append(pd.DataFrame(about | figures | {"spread_low": low, "spread_high": high}))
    return stack(frames)


def _value(design: Design, refits: Refits) -> pd.DataFrame:
    frames = []
    for source, side in product((0, 1), repeat=2):
        curve = refits.curve(side)[:: -1 if source else 1]
        about = {"data_from": design.groups[source], "patients": design.groups[side], "metric": MEASURES}
        frames.append(pd.DataFrame(about | (curve[-1] - curve[0]).estimate.columns("change")))
    return stack(frames)


def _stability(design: Design, refits: Refits) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Returns how well the refits agree, by group and by patient."""
    cells = design.tested_cells
    ids, summaries, singles = design.model.cohort.ids.array[design.tested].to_numpy(), [], []
    for share, votes in zip(SHARES, refits.flags.sum(axis=1), strict=True):
        consistency = statistics.self_consistency(votes, design.settings.draws)
        arbitrary = consistency < ARBITRARY_BELOW
        rate = cells.rate(arbitrary.astype(float))
        ks, wasserstein = statistics.distances(consistency, cells.weights, cells.codes == 0)
        summaries.append(
            pd.DataFrame({"patients": design.groups, "share": share, "n": cells.rows()}).assign(
                self_consistency=cells.average(consistency),
                **rate.columns("arbitrary"),
                fewest_people=np.minimum(cells.persons(arbitrary), cells.persons(~arbitrary)),
                ks=ks,
                ks_by_chance=statistics.ks_by_chance(rate.size),
                wasserstein=wasserstein,
            )
        )
        about = {"id": ids, "patients": np.take(design.groups, cells.codes), "share": share}
        singles.append(pd.DataFrame(about | {"votes": votes, "self_consistency": consistency}))
    return stack(summaries), stack(singles)


def _claims(design: Design, refits: Refits, limits: Materiality) -> pd.DataFrame:
    curves, rows = [refits.curve(0), refits.curve(1)[::-1]], []
    smaller = design.cells(design.training).rows().argmin()
    for side, curve in enumerate(curves):
        tests = {
            Claim.RANKING: statistics.ranks_better(curve),
            Claim.LEVEL: statistics.corrects_level(curve, limits.points, limits.ratio),
            Claim.GAP: statistics.stays_behind(curve, curves[1 - side][len(curve) // 2]),
        }
        about = {"patients": design.groups[side], "smaller": side == smaller}
        rows += [about | {"claim": claim.value, **vars(test)} for claim, test in tests.items()]
    return pd.DataFrame(rows)


def _with_verdicts(claims: pd.DataFrame) -> pd.DataFrame:
    """Every pair's and learner's claims are adjusted together."""
    adjusted = holm(claims["p"].to_numpy(float))
    cases = [(adjusted < ALPHA) & claims["material"], claims["ruled_out"]]
    verdict = np.select(cases, [ClaimVerdict.SHOWN.value, ClaimVerdict.RULED_OUT.value], ClaimVerdict.OPEN.value)
    return claims.drop(columns=["p", "material", "ruled_out"]).assign(p_adjusted=adjusted, verdict=verdict)


def _advice(claims: pd.DataFrame) -> pd.Series:
    """Where two groups differ, each does best on its own data. The one to recruit is the smaller, or the one behind."""
    shown = claims[claims["verdict"] == ClaimVerdict.SHOWN]
    behind = next(iter(shown.loc[shown["claim"] == Claim.GAP, "patients"]), "")
    # Noise alone can shift a group's level. For a group that stays behind, only better ranking is worth recruiting for.
    helped = shown[np.where(shown["patients"] == behind, shown["claim"] == Claim.RANKING, shown["smaller"])]
    recruit = next(iter(helped.sort_values("smaller", ascending=False)["patients"]), "")
    if recruit or behind:
        advice = Advice.RECRUIT if recruit else Advice.IMPROVE_INPUTS
    else:
        gains = claims.loc[claims["smaller"] & (claims["claim"] != Claim.GAP), "verdict"]
        advice = Advice.MIX_MATTERS_LITTLE if (gains == ClaimVerdict.RULED_OUT).all() else Advice.INCONCLUSIVE
    return pd.Series({"advice": advice.value, "recruit": recruit, "behind": behind})


def _with_rests_on(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    """Adds how many test rows each figure rests on: all of them, or the rarer side of the outcome."""
    design = left_join(table, context[tables.TrainingDesign], [*GROUP_KEYS, "against", "patients"])
    rarer = np.minimum(design["tested_events"], design["tested"] - design["tested_events"])
    return table.assign(rests_on=np.where(table["metric"].isin(["brier", "mean_risk"]), design["tested"], rarer))


def _with_fewest_in_either(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    by_mix = table.groupby([*EXPERIMENT, "share"], observed=True)
    return table.assign(fewest_people_in_either=by_mix["fewest_people"].transform("min"))


AUDIT = Audit(
    "Varying the training data",
    (
        tables.TrainingDesign,
        tables.TrainingPerformance,
        tables.TrainingValue,
        tables.TrainingStability,
        tables.SelfConsistency,
        tables.TrainingClaim,
        tables.TrainingAdvice,
    ),
    run,
    page="training-data",
    for_public={
        tables.TrainingPerformance: _with_rests_on,
        tables.TrainingValue: _with_rests_on,
        tables.TrainingStability: _with_fewest_in_either,
    },
    warm_up=start_processes,
    flagged_outcomes=True,
)
