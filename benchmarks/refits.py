"""Refits beside the learner's own `fit` and `predict` calls, and on two cores beside one.

`python -m benchmarks.refits [LEARNER [ROWS [wide]]]`. The clock's figures need a quiet machine.
"""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

import generator
from benchmarks.studies import Shape, settings, table
from benchmarks.timing import Cost, timed
from generator.api import Tables
from generator.audits.remedies.fitting import begin_remedies, train_remedies, try_remedies
from generator.audits.training_data.refits import start_processes
from generator.audits.trust import primary_refits
from generator.workers import Workers

SECONDS_TO_START = 5


@dataclass(frozen=True)
class Stopwatch:
    """Stands for a learner, and then for what it fits, and notes the CPU time inside their calls."""

    inner: Any
    seconds: list[float] = field(default_factory=list)

    def fit(self, *arguments: Any) -> "Stopwatch":
        return Stopwatch(self._timed(self.inner.fit, *arguments), self.seconds)

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        return self._timed(self.inner.predict, matrix)

    def _timed(self, call: Callable[..., Any], *arguments: Any) -> Any:
        start = time.thread_time()
        result = call(*arguments)
        self.seconds.append(time.thread_time() - start)
        return result


# Each gives the work that is timed.
STEPS: dict[str, Callable[[Tables], Callable[[], object]]] = {
    "Trust": lambda context: lambda: primary_refits(context).quantiles([0.025, 0.975]),
    "Training data, the whole audit": lambda context: partial(context.get, "training_design"),
    "Remedies that train": lambda context: partial(train_remedies, begin_remedies(context), context.workers),
    "Remedies, with those that train nothing": lambda context: partial(try_remedies, context),
}


def cost_of(step: Callable[[Tables], Callable[[], object]], context: Tables, jobs: int, learner: Any) -> Cost:
    """On a fresh copy of the case, which has only the tables that the steps start from."""
    model = replace(context.primary, learner=learner)
    vars(model).update(matrix=context.primary.matrix, flagged=context.primary.flagged)
    fresh = replace(
        context, models={model.name: model}, workers=Workers(jobs), _tables=dict(context._tables), _shared={}
    )
    return timed(step(fresh))[0]


def compare(kind: str, shape: Shape) -> None:
    data = table(shape)
    study = settings(shape, list(data))
    study["models"] = {"house": study["models"]["house"] | {"train": kind}}
    context = generator.audit(study, data=data, jobs=2)._context
    # As in a build, where they start during the earlier audits.
    start_processes(context)
    for name in ("findings", "conclusions", "reliance", "enrolment"):
        context.get(name)
    time.sleep(SECONDS_TO_START)
    print(f"{kind}, {shape.rows:,} rows, {len(context.primary.inputs)} inputs")
    for name, step in STEPS.items():
        watch = Stopwatch(context.primary.learner)
        one, two = cost_of(step, context, 1, watch), cost_of(step, context, 2, context.primary.learner)
        print(
            f"  {name:40} {one.cpu:6.2f} s CPU, {one.cpu / sum(watch.seconds):.2f} times the learner's own calls;"
            f" by the clock {one.clock:6.2f} s, and {one.clock / two.clock:.2f} times faster on two cores"
        )


def main(kind: str = "", rows: str = "100000", wide: str = "") -> None:
    for learner in [kind] if kind else ["xgboost", "logistic"]:
        compare(learner, Shape(int(rows), wide=bool(wide), trained=True))


if __name__ == "__main__":
    main(*sys.argv[1:])
