"""Which model is better, and for whom? Models of one outcome, in pairs, on the held-out rows that both score."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from generator.audits.common.breakdowns import Breakdown, breakdowns, corners, fewest_people, is_whole, sites_of
from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.common.subgroups import Block, sample_of, tabulate
from generator.core.decisions import ALPHA
from generator.core.tables import stack
from generator.models.flagging import Cut, find_cut
from generator.models.model import Model
from generator.stats import contrasts
from generator.stats.intervals import Estimate
from generator.stats.measures import Measures, Sample
from generator.stats.significance import holm
from generator.stats.thresholds import threshold_grid

# With more models of one outcome than this, each is set against the first alone.
ALL_PAIRS_UP_TO = 4
FLAGGED_BY = ("both", "model", "baseline", "neither")


@dataclass(frozen=True)
class Duel:
    """`baseline` is the one that the study lists first."""

    model: Model
    baseline: Model

    @property
    def names(self) -> dict[str, str]:
        return {"model": self.model.name, "baseline": self.baseline.name}

    @cached_property
    def rows(self) -> np.ndarray:
        return self.model.evaluated & self.baseline.evaluated

    @cached_property
    def samples(self) -> tuple[Sample, Sample]:
        return self._sample(self.model), self._sample(self.baseline)

    @cached_property
    def threshold(self) -> float:
        """The risk at which flagging starts, which says what a false alarm costs. NaN if no cut is such a risk."""
        cuts = [self._cut(model).score for model in (self.baseline, self.model) if model.probabilities]
        return next((cut for cut in cuts if 0 < cut < 1), np.nan)

    def _cut(self, model: Model) -> Cut:
        """Cut again on the shared rows, so that two models that each take the top fifth have as many places."""
        cohort, rows = model.cohort, self.rows
        return find_cut(model.settings.flag, model.scores[rows], cohort.tie_breaks[rows], cohort.weights[rows])

    def _sample(self, model: Model) -> Sample:
        flagged = self._cut(model).flags(model.scores, model.cohort.tie_breaks)
        return replace(sample_of(model, self.rows), flagged=flagged[self.rows].astype(float))


def duels(context: AuditContext) -> Iterator[Duel]:
    for outcome in dict.fromkeys(model.settings.outcome for model in context.models.values()):
        rivals = [model for model in context.models.values() if model.settings.outcome == outcome]
        for baseline, model in combinations(rivals, 2):
            if len(rivals) <= ALL_PAIRS_UP_TO or baseline is rivals[0]:
                yield Duel(model, baseline)


def run(context: AuditContext) -> list[pd.DataFrame]:
    pairs = list(duels(context))
    if not pairs:
        raise CannotRun("It needs two models of one outcome.", "[models]")
    sites = sites_of(context)
    tables = [_compare(duel, breakdowns(context, duel.rows, sites)) for duel in pairs if duel.rows.any()]
    if not tables:
        raise CannotRun("No held-out patient has a score from two models of one outcome.")
    return [stack(frames) for frames in zip(*tables, strict=True)]


def _compare(duel: Duel, parts: list[Breakdown]) -> list[pd.DataFrame]:
    differences = tabulate([block for part in parts for block in _differences(duel, part)])
    p, whole = differences.pop("p"), is_whole(differences)
    # The few tests on everyone are one family, and the many on groups and sites another.
    differences["p_adjusted"] = np.fmin(holm(p.where(whole).to_numpy()), holm(p.mask(whole).to_numpy()))
    differences["significant"] = differences["p_adjusted"] < ALPHA
    disagreements = tabulate([_disagreements(duel, part) for part in parts])
    return [_named(duel, table) for table in (differences, disagreements, _decision_curves(duel, parts[0]))]


def _named(duel: Duel, table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**duel.names)[[*duel.names, *table.columns]]


def _differences(duel: Duel, part: Breakdown) -> Iterator[Block]:
    cells = part.cells
    own, other = (Measures(sample, cells) for sample in duel.samples)
    event, everyone = own.sample.outcome == 1, np.ones(len(cells.codes), dtype=bool)
    flags = own.sample.flagged == 1, other.sample.flagged == 1
    by_flag = fewest_people(cells, *corners(event, flags[0]), *corners(event, flags[1]))
    few_scores = any(sample.has_few_scores for sample in duel.samples)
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
            threshold=duel.threshold if metric == "net_benefit" else np.nan,
            p=contrast[1],
            people=cells.persons(),
            **basis,
        )

    def on_scores(metric: str, contrast: contrasts.Contrast, rests_on: np.ndarray) -> Block:
        return block(metric, contrast, rests_on=rests_on, fewest_people=by_outcome, fewest_in_gap=by_outcome)

    def fewest_moved(among: np.ndarray) -> np.ndarray:
        return fewest_people(cells, among & flags[0] & ~flags[1], among & flags[1] & ~flags[0])

    yield on_scores("auroc", contrasts.auroc_contrast(own, other), rarer)
    for metric, among in {"flag_rate": everyone, "sensitivity": event, "false_positive_rate": ~event}.items():
        fewest = fewest_people(cells, *flags, ~flags[0], ~flags[1]) if metric == "flag_rate" else by_flag
        contrast = contrasts.flag_contrast(own, other, among)
        yield block(
            metric, contrast, rests_on=cells.rows(among), fewest_people=fewest, fewest_in_gap=fewest_moved(among)
        )
    if duel.model.probabilities and duel.baseline.probabilities:
        yield on_scores("brier", contrasts.brier_contrast(own, other), cells.rows())
        ratios, p = contrasts.calibration_contrast(own, other)
        # Two models' totals differ by far more than chance, however little it matters. Each is judged against 1.
        yield on_scores("observed_to_expected", (ratios, p * np.nan), rarer)
    if not np.isnan(duel.threshold):
        worth = contrasts.benefit(own.sample.outcome, duel.threshold)
        yield block(
            "net_benefit",
            contrasts.benefit_contrast(cells, worth, *flags),
            *(cells.mean(worth * flagged) for flagged in flags),
            rests_on=cells.rows(),
            fewest_people=by_flag,
            fewest_in_gap=np.minimum(fewest_moved(event), fewest_moved(~event)),
        )


def _disagreements(duel: Duel, part: Breakdown) -> Block:
    own, other = duel.samples
    cells = part.cells.split((3 - 2 * own.flagged - other.flagged).astype(int), len(FLAGGED_BY))
    event = own.outcome == 1
    return part.block(
        flagged_by=np.tile(np.array(FLAGGED_BY, dtype=object), part.cells.count),
        n=cells.rows(),
        events=cells.rows(event),
        **cells.rate(own.outcome).columns("outcome_rate"),
        people=cells.persons(),
        fewest_people=fewest_people(cells, event, ~event),
    )


def _decision_curves(duel: Duel, whole: Breakdown) -> pd.DataFrame:
    """Net benefit if both flagged from the same risk up. A rank is no risk, so it has no curve."""
    own, other = duel.samples
    cells, event, rows = whole.cells, own.outcome == 1, []
    for threshold in threshold_grid(other) if own.probabilities and other.probabilities else ():
        worth, flags = contrasts.benefit(own.outcome, threshold), (own.scores >= threshold, other.scores >= threshold)
        gap = contrasts.benefit_contrast(cells, worth, *flags)[0]
        benefits = (cells.average(worth * flagged) for flagged in (*flags, True))
        fewest = fewest_people(cells, *corners(event, flags[0]), *corners(event, flags[1]))
        moved = fewest_people(cells, event & (flags[0] != flags[1]), ~event & (flags[0] != flags[1]))
        rows.append(np.hstack([threshold, len(event), *benefits, gap.value, gap.low, gap.high, fewest, moved]))
    names = ["threshold", "n", "net_benefit", "baseline_net_benefit", "flag_all", "gap", "low", "high"]
    return pd.DataFrame(rows, columns=[*names, "fewest_people", "fewest_in_gap"], dtype=float)


def _parts(context: AuditContext) -> list[pd.DataFrame]:
    """The page shows whichever of its parts can run, and this table says why the others cannot."""
    rows = [(name, "", "") if name in context else (name, *_refusal(context, name)) for name in PARTS]
    if all(reason for _, reason, _ in rows):
        if sites_of(context) or any(duels(context)):
            raise context.skipped["model_differences" if any(duels(context)) else "site_outcomes"]
        raise CannotRun("It needs two models of one outcome, or patients from two or more sites.", "data.site")
    return [pd.DataFrame(rows, columns=["table", "reason", "setting"])]


def _refusal(context: AuditContext, table: str) -> tuple[str, str]:
    return context.skipped[table].reason, context.skipped[table].setting


PARTS = ("model_differences", "transfers", "site_outcomes")
AUDIT = Audit("Comparing models", ("model_differences", "disagreements", "decision_curves"), run, page="comparison")
PARTS_AUDIT = Audit("Gathering the comparisons", ("comparisons",), _parts, needs=PARTS, page="comparison")
