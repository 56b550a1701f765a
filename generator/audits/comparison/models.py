"""Which model is better, and for whom? Models of one outcome are paired on the held-out rows that both score."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from generator.audits.common.breakdowns import SCOPE, Breakdown, breakdowns, fewest_people, is_whole, sites_of
from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.common.headcounts import confusion_cells
from generator.audits.common.subgroups import Block, sample_of, tabulate
from generator.audits.comparison.tables import DecisionCurve, Disagreement, FlaggedBy, ModelDifference
from generator.cohort.cohort import Attribute
from generator.core.decisions import ALPHA
from generator.core.metrics import METRICS
from generator.core.tables import stack
from generator.models.flagging import Cut, find_cut
from generator.models.model import Model
from generator.stats import contrasts
from generator.stats.grouped_rows import GroupedRows
from generator.stats.intervals import Estimate
from generator.stats.measures import Measures, Sample
from generator.stats.rounding import significant_figures
from generator.stats.significance import holm
from generator.stats.thresholds import threshold_grid

# With more models of one outcome than this, each is set against the first alone.
ALL_PAIRS_UP_TO = 4


class ModelPair:
    """A pair is two models, on the `rows` that both score. `baseline` is the one that the study lists first."""

    def __init__(self, model: Model, baseline: Model) -> None:
        self.model, self.baseline, self.rows = model, baseline, model.evaluated & baseline.evaluated
        self.scored = model.scored & baseline.scored
        self.probabilities = model.probabilities and baseline.probabilities

    @cached_property
    def samples(self) -> tuple[Sample, Sample]:
        return self._sample(self.model), self._sample(self.baseline)

    @cached_property
    def scored_flags(self) -> list[np.ndarray]:
        """Each model's flags for the rows that both score, censored ones included."""
        return [self._flagged(model)[self.scored] for model in (self.model, self.baseline)]

    @cached_property
    def threshold(self) -> float:
        """The risk at which flagging starts says what a false alarm costs. It is NaN if no cut is such a risk."""
        cuts = [self._cut(model).score for model in (self.baseline, self.model) if model.probabilities]
        return next((cut for cut in cuts if 0 < cut < 1), np.nan)

    def _cut(self, model: Model) -> Cut:
        """Cuts again on the shared rows, so that two models that each take the top fifth have as many places."""
        rows, cohort = self.scored, model.cohort
        return find_cut(model.settings.flag, model.scores[rows], cohort.tie_breaks[rows], model.scored_weights[rows])

    def _flagged(self, model: Model) -> np.ndarray:
        return self._cut(model).flags(model.scores, model.cohort.tie_breaks)

    def _sample(self, model: Model) -> Sample:
        return replace(sample_of(model, self.rows), flagged=self._flagged(model)[self.rows].astype(float))


def model_pairs(context: AuditContext) -> Iterator[ModelPair]:
    for outcome in dict.fromkeys(model.settings.outcome for model in context.models.values()):
        rivals = [model for model in context.models.values() if model.settings.outcome == outcome]
        for baseline, model in combinations(rivals, 2):
            if len(rivals) <= ALL_PAIRS_UP_TO or baseline is rivals[0]:
                yield ModelPair(model, baseline)


def run(context: AuditContext) -> list[pd.DataFrame]:
    pairs = list(model_pairs(context))
    if not pairs:
        raise CannotRun("It needs two models of one outcome.", "[models]")
    sites = sites_of(context)
    scored = [pair for pair in pairs if pair.rows.any()]
    tables = [_compare(context, pair, sites) for pair in scored]
    if not tables:
        raise CannotRun("No held-out patient has a score from two models of one outcome.")
    return [stack(frames) for frames in zip(*tables, strict=True)]


def _compare(context: AuditContext, pair: ModelPair, sites: Attribute | None) -> list[pd.DataFrame]:
    parts = breakdowns(context, pair.rows, sites, pair.model.outcome)
    scored = breakdowns(context, pair.scored, sites) if pair.model.outcome.censored.any() else parts
    sides = zip(parts, scored, strict=True)
    differences = tabulate([block for part, whole in sides for block in _differences(pair, part, whole.cells)])
    p, whole = differences.pop("p"), is_whole(differences)
    # The few tests on everyone are one family, and the many on groups and sites another.
    differences["p_adjusted"] = np.fmin(holm(p.where(whole).to_numpy()), holm(p.mask(whole).to_numpy()))
    differences["significant"] = differences["p_adjusted"] < ALPHA
    disagreements = tabulate([_disagreements(pair, part) for part in parts])
    names = {"model": pair.model.name, "baseline": pair.baseline.name}
    tables = (differences, disagreements, _decision_curves(pair, parts[0]))
    return [table.assign(**names)[[*names, *table]] for table in tables]


def _differences(pair: ModelPair, part: Breakdown, scored: GroupedRows) -> Iterator[Block]:
    cells = part.cells
    own, other = (Measures(sample, cells) for sample in pair.samples)
    event, everyone = own.sample.outcome == 1, np.ones(len(cells.codes), dtype=bool)
    flags = own.sample.flagged == 1, other.sample.flagged == 1
    by_flag = fewest_people(cells, *_confusion_cells(event, flags))
    few_scores = any(sample.has_few_scores for sample in pair.samples)
    by_outcome = by_flag if few_scores else fewest_people(cells, event, ~event)
    rarer = np.minimum(cells.rows(event), cells.rows(~event))

    def block(metric: str, contrast: contrasts.Contrast, *estimates: Estimate, **basis: np.ndarray) -> Block:
        first, second = estimates or (own[metric], other[metric])
        return part.block(
            metric=metric,
            n=cells.rows(),
            **first.columns("estimate", "estimate_"),
            **second.columns("baseline_estimate", "baseline_"),
            **contrast[0].columns("gap"),
            threshold=pair.threshold if metric == "net_benefit" else np.nan,
            p=contrast[1],
            people=cells.persons(),
            **basis,
        )

    def on_scores(metric: str, contrast: contrasts.Contrast, rests_on: np.ndarray) -> Block:
        return block(metric, contrast, rests_on=rests_on, fewest_people=by_outcome, fewest_in_gap=by_outcome)

    def fewest_moved(among: np.ndarray) -> np.ndarray:
        return fewest_people(cells, among & flags[0] & ~flags[1], among & flags[1] & ~flags[0])

    yield on_scores("auroc", contrasts.auroc_contrast(own, other), rarer)
    yield block(
        "flag_rate",
        contrasts.paired_difference(scored, *pair.scored_flags),
        *(scored.rate(flagged) for flagged in pair.scored_flags),
        rests_on=cells.rows(),
        fewest_people=fewest_people(cells, *flags, ~flags[0], ~flags[1]),
        fewest_in_gap=fewest_moved(everyone),
    )
    for metric, among in {"sensitivity": event, "false_positive_rate": ~event}.items():
        contrast = contrasts.paired_difference(cells.of(among), flags[0][among], flags[1][among])
        moved = fewest_moved(among)
        yield block(metric, contrast, rests_on=cells.rows(among), fewest_people=by_flag, fewest_in_gap=moved)
    if pair.probabilities:
        yield on_scores("brier", contrasts.brier_contrast(own, other), cells.rows())
        ratios, p = contrasts.calibration_contrast(own, other)
        # Two models' totals differ by far more than chance, however little it matters. Each is judged against 1.
        yield on_scores("observed_to_expected", (ratios, p * np.nan), rarer)
    if not np.isnan(pair.threshold):
        worth = contrasts.benefit(own.sample.outcome, pair.threshold)
        yield block(
            "net_benefit",
            contrasts.benefit_contrast(cells, worth, *flags),
            *(cells.mean(worth * flagged) for flagged in flags),
            rests_on=cells.rows(),
            fewest_people=by_flag,
            fewest_in_gap=np.minimum(fewest_moved(event), fewest_moved(~event)),
        )


def _disagreements(pair: ModelPair, part: Breakdown) -> Block:
    own, other = pair.samples
    cells = part.cells.split((3 - 2 * own.flagged - other.flagged).astype(int), len(FlaggedBy))
    event = own.outcome == 1
    return part.block(
        flagged_by=np.tile(np.array([side.value for side in FlaggedBy], dtype=object), part.cells.count),
        n=cells.rows(),
        events=cells.rows(event),
        **cells.rate(own.outcome).columns("outcome_rate"),
        people=cells.persons(),
        fewest_people=fewest_people(cells, event, ~event),
    )


def _decision_curves(pair: ModelPair, whole: Breakdown) -> pd.DataFrame:
    """Returns the net benefit if both flagged from the same risk up.

    A rank is no risk, so it has no curve. Beside risks, a column of decisions flags the same rows at every threshold.
    """
    own, other = pair.samples
    cells, event, rows = whole.cells, own.outcome == 1, []
    risks = [sample for sample in (other, own) if sample.probabilities]
    has_curves = risks and all(model.probabilities or model.is_decision for model in (pair.model, pair.baseline))
    for threshold in threshold_grid(risks[0]) if has_curves else ():
        worth = contrasts.benefit(own.outcome, threshold)
        flags = _flags_at(own, threshold), _flags_at(other, threshold)
        gap = contrasts.benefit_contrast(cells, worth, *flags)[0]
        benefits = (cells.average(worth * flagged) for flagged in (*flags, True))
        fewest = fewest_people(cells, *_confusion_cells(event, flags))
        moved = fewest_people(cells, event & (flags[0] != flags[1]), ~event & (flags[0] != flags[1]))
        rows.append(np.hstack([threshold, len(event), *benefits, gap.value, gap.low, gap.high, fewest, moved]))
    names = ["threshold", "n", "net_benefit", "baseline_net_benefit", "flag_all", "gap", "low", "high"]
    return pd.DataFrame(rows, columns=[*names, "fewest_people", "fewest_in_gap"], dtype=float)


def _flags_at(sample: Sample, risk: float) -> np.ndarray:
    return sample.scores >= risk if sample.probabilities else sample.flagged == 1


def _confusion_cells(event: np.ndarray, flags: tuple[np.ndarray, np.ndarray]) -> list[np.ndarray]:
    return [*confusion_cells(event, flags[0]).values(), *confusion_cells(event, flags[1]).values()]


def _benefit_influence(table: pd.DataFrame) -> np.ndarray:
    """Returns the most that one patient adds to a net benefit or takes from it, which is 1 with no threshold."""
    return np.fmax(significant_figures(table["threshold"] / (1 - table["threshold"]), 1), 1)


def _differences_for_public(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    influence = table["metric"].map({name: metric.influence for name, metric in METRICS.items()})
    return table.assign(
        influence=np.where(table["threshold"].isna(), influence, _benefit_influence(table)),
        is_rate=table["metric"].isin([name for name, metric in METRICS.items() if metric.is_rate]),
        direction=np.sign(table["gap"]).where(table["significant"], 0),
    )


def _disagreements_for_public(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    """The four counts of a group add up to its size, so they are shown together or not at all."""
    counts = table.groupby(["model", "baseline", *SCOPE], observed=True)[["people", "fewest_people"]]
    return table.assign(**counts.transform("min"))


AUDIT = Audit(
    "Comparing models",
    (ModelDifference, Disagreement, DecisionCurve),
    run,
    page="comparison",
    for_public={
        ModelDifference: _differences_for_public,
        Disagreement: _disagreements_for_public,
        DecisionCurve: lambda context, table: table.assign(influence=_benefit_influence(table)),
    },
    flagged_outcomes=True,
)
