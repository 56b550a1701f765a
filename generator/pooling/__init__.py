"""One answer for a model from several hospitals' audits, with no patient's row. See docs/methods/pooling.md."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from generator.pooling.answers import PooledJudgement
from generator.pooling.hospitals import ALL, Hospital, mismatches, refuse_unlike
from generator.pooling.metrics import pooled_metrics
from generator.pooling.shifts import group_evidence
from generator.pooling.tables import Key, Mismatch, PooledAnswer, PooledMetric
from generator.stats.meta_analysis import Heterogeneity
from generator.study.schema import POOLED

DIGITS = 4


@dataclass(frozen=True)
class Pool:
    """A pool is what several hospitals show together about one model. `margin` is the shift that matters."""

    model: str
    organisations: list[str]
    margin: float
    answers: dict[Key, PooledAnswer]
    metrics: dict[Key, dict[str, PooledMetric]]
    mismatches: list[Mismatch]

    def answer_table(self) -> pd.DataFrame:
        return pd.DataFrame([self._answer_row(key, own) for key, own in self.answers.items()]).round(DIGITS)

    def metric_table(self) -> pd.DataFrame:
        rows = [
            self._labels(key)
            | {"metric": name, "estimate": own.estimate, "low": own.low, "high": own.high}
            | {"n": own.n, "events": own.events}
            | self._across(own.missing, own.heterogeneity)
            for key, metrics in self.metrics.items()
            for name, own in metrics.items()
        ]
        return pd.DataFrame(rows).round(DIGITS)

    def _answer_row(self, key: Key, own: PooledAnswer) -> dict[str, Any]:
        evidence, area = own.evidence, self.metrics[key].get("auroc")
        low, high = evidence.limits
        figures = ("missed_at_most", "n", "share", "observed", "rate_at_same_score")
        return (
            self._labels(key)
            | {"answer": str(own.answer), "shift": evidence.shift.value, "low": low, "high": high}
            | {"cause": str(own.cause), "reason": str(own.reason), "direction": str(own.direction)}
            | {name: getattr(evidence, name) for name in figures}
            | ({"auroc": area.estimate, "auroc_low": area.low, "auroc_high": area.high} if area else {})
            | self._across([row.organisation for row in evidence.missing], evidence.heterogeneity)
            | {"own_findings": "; ".join(row.organisation for row in evidence.own_findings)}
            | {"extent": str(own.extent or ""), "found_at": "; ".join(own.found_at), "apart": own.apart or ""}
        )

    def _labels(self, key: Key) -> dict[str, Any]:
        return {"organisation": POOLED, "model": self.model, "attribute": key[0], "group": key[1]}

    def _across(self, missing: list[str], spread: Heterogeneity) -> dict[str, Any]:
        counted = {"hospitals": len(self.organisations) - len(missing), "missing": "; ".join(missing)}
        return counted | {"i_squared": spread.i_squared, "tau": spread.tau, "p_differ": spread.p}


def pool(hospitals: Sequence[Hospital], *, same_outcome: bool = False) -> Pool:
    """Pools the hospitals' audits of one model, or raises `InputError` if they are not alike."""
    refuse_unlike(hospitals, same_outcome)
    attributes = list(dict.fromkeys(attribute for own in hospitals for attribute, _ in (ALL, *own.groups)))
    named = dict.fromkeys(key for own in hospitals for key in (ALL, *own.groups))
    keys = sorted(named, key=lambda key: attributes.index(key[0]))
    metrics = {key: pooled_metrics(hospitals, key) for key in keys}
    judgement = PooledJudgement(hospitals, {key: group_evidence(hospitals, key) for key in keys}, metrics)
    return Pool(
        model=hospitals[0].model,
        organisations=[own.organisation for own in hospitals],
        margin=judgement.margins.shift,
        answers={key: judgement.answer(key) for key in keys},
        metrics=metrics,
        mismatches=list(mismatches(hospitals)),
    )
