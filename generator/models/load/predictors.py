"""Models that were made elsewhere, as predictors: a fitted object with `predict_proba`, or an ONNX graph."""

import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from generator.errors import InputError
from generator.models.errors import MISFITS, Opaque
from generator.models.estimators import Estimator, converted
from generator.models.explain.black_box import black_box
from generator.models.load import onnx_file
from generator.models.load.boosters import estimator_of
from generator.models.load.category_mapping import Spelling
from generator.models.load.introspection import members_of, steps_of
from generator.models.load.scoring import Guarded
from generator.models.onnx.runtime import check_in_browser
from generator.models.pipelines import Stages
from generator.models.protocols import Explainer, OnnxExport


@dataclass(frozen=True)
class Layout:
    """The table that an object expects. `names` are its own for the inputs, among `all_names`; None for an array."""

    spellings: list[Spelling]
    names: list[str]
    all_names: list[str] | None

    def table(self, matrix: np.ndarray) -> Any:
        columns = {
            name: own.decode(column) for name, own, column in zip(self.names, self.spellings, matrix.T, strict=True)
        }
        frame = pd.DataFrame(columns, copy=False)
        if self.all_names is not None:
            return frame.reindex(columns=self.all_names)
        return frame if any(isinstance(kind, pd.CategoricalDtype) for kind in frame.dtypes) else frame.to_numpy()


@dataclass(frozen=True)
class FittedObject:
    estimator: Any
    layout: Layout
    positive: list[int]
    predict: Guarded
    seed: int

    @cached_property
    def _last(self) -> Estimator:
        return estimator_of(steps_of(self.estimator)[-1])

    @property
    def description(self) -> str:
        return self._last.description

    def explainers(self, typical: np.ndarray) -> list[Explainer]:
        steps, own = steps_of(self.estimator), None
        with suppress(Opaque), warnings.catch_warnings(action="ignore"):
            own = self._stages(len(steps) - 1).explainer(typical)
        members = [Estimator(steps_of(member)[-1]) for member in members_of(steps[-1]) or [steps[-1]]]
        slowness = 1 + sum(member.slowness for member in members)
        return [*([own] if own else []), black_box(self.predict, typical, self.seed, slowness)]

    def to_onnx(self, typical: np.ndarray) -> OnnxExport:
        """As many steps as possible are studied from outside, and the rest are left to skl2onnx."""
        for count in reversed(range(len(steps_of(self.estimator)))):
            with suppress(Opaque), warnings.catch_warnings(action="ignore"):
                return self._stages(count).to_onnx(typical)
        return self._converted_whole()

    def _stages(self, count: int) -> Stages:
        steps, inputs = steps_of(self.estimator), [spelling.feature for spelling in self.layout.spellings]
        rest = self._last if count == len(steps) - 1 else Estimator(make_pipeline(*steps[count:]))
        return Stages(inputs, partial(self._prepare, steps[:count]), rest, self.positive, self.predict)

    def _prepare(self, steps: list[Any], matrix: np.ndarray) -> Any:
        table = self.layout.table(matrix)
        try:
            with warnings.catch_warnings(action="ignore"):
                for step in steps:
                    table = step.transform(table)
        except MISFITS:
            # The rows with which a step is studied are made up, and it may reject them.
            raise Opaque from None
        return table

    def _converted_whole(self) -> OnnxExport:
        spellings = self.layout.spellings
        inputs = [(name, own.has_text, 1) for name, own in zip(self.layout.names, spellings, strict=True)]
        graph = converted(self.estimator, inputs)
        columns = {entry.name: [place] for place, entry in enumerate(graph.graph.input)}
        try:
            return onnx_file.export_for(self.predict.name, graph, columns, spellings, self.positive)
        except InputError:
            raise Opaque from None


@dataclass(frozen=True)
class OnnxGraph:
    export: OnnxExport
    predict: Guarded
    seed: int
    description: str = "ONNX model"

    def explainers(self, typical: np.ndarray) -> list[Explainer]:
        # A megabyte of trees or weights takes about as long to run as a small pipeline does.
        return [black_box(self.predict, typical, self.seed, 1 + len(self.export.graph) / 1e6)]

    def to_onnx(self, typical: np.ndarray) -> OnnxExport:
        check_in_browser(self.export.graph)
        return self.export
