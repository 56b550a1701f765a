"""Running an ONNX export, and proving that it agrees with its model: converters have drifted silently before."""

import base64
import gzip
import json
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from generator.javascript import new_engine
from generator.models.errors import NoOnnxCopy
from generator.models.inputs import EncodedMatrix, Input, MatrixFunction, run_together
from generator.models.protocols import Feed, FeedColumn, OnnxExport, Predictor
from generator.resources import TEMPLATES

TOLERANCE = 1e-5
ROWS_A_BATCH = 500


@dataclass(frozen=True)
class CheckedExport:
    """`refused` lists, for each input, the categories that the model cannot score, and None if it needs a value."""

    export: OnnxExport
    largest_difference: float
    refused: list[list[int | None]]


def checked_export(
    export: OnnxExport, predictor: Predictor, inputs: list[Input], scored: EncodedMatrix, risks: np.ndarray
) -> CheckedExport:
    """Compares every scored row, and what the form allows besides: each category, and each input left empty."""
    trials, first = [], scored[:20]
    for feature, is_varied in zip(inputs, np.eye(first.shape[1], dtype=bool), strict=False):
        each_code = np.where(is_varied, feature.codes[:, None], first[0])
        trials.append(np.concatenate([each_code, np.where(is_varied, np.nan, first)]))
    expected, refused = list(run_together(predictor.predict, trials)), []
    for feature, trial_risks in zip(inputs, expected, strict=True):
        codes = feature.codes[np.isnan(trial_risks[: len(feature.codes)])]
        refused.append([None if np.isnan(code) else int(code) for code in codes])
    matrix, wanted = np.concatenate(trials), np.concatenate(expected)
    known = ~np.isnan(wanted)
    try:
        run = runner(export)
        outputs = np.concatenate([scored.in_batches(run), *([run(matrix[known])] if known.any() else [])])
    except runtime_errors():
        raise NoOnnxCopy("The model’s copy in ONNX, the format that a browser runs, fails to run.") from None
    differences = np.abs(outputs[:, export.positive].sum(axis=1) - np.append(risks, wanted[known]))
    largest = float(np.nan_to_num(differences, nan=1).max())
    if largest > TOLERANCE:
        raise NoOnnxCopy("The model’s copy in ONNX, the format that a browser runs, does not give the same risks.")
    return CheckedExport(export, largest, refused)


class NotWholeNumbers(ValueError):
    """A graph's input of integers was given a fraction or a missing value."""


def runtime_errors() -> tuple[type[Exception], ...]:
    """Returns what is raised for a graph or an input that onnxruntime cannot take. They have no common class."""
    from onnxruntime.capi import onnxruntime_pybind11_state as state

    names = ("Fail", "InvalidArgument", "InvalidGraph", "InvalidProtobuf", "NotImplemented", "RuntimeException")
    return NotWholeNumbers, RuntimeError, *(getattr(state, name) for name in names)


def session_of(graph: bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def runner(export: OnnxExport) -> MatrixFunction:
    """Returns a function from a matrix to the graph's output, which has a column for each class."""
    session = session_of(export.graph)

    def run(matrix: np.ndarray) -> np.ndarray:
        outputs = []
        for start in range(0, len(matrix), ROWS_A_BATCH):
            batch = matrix[start : start + ROWS_A_BATCH]
            if export.summarise:
                batch = np.column_stack([batch[:, :-1], export.summarise(batch)])
            [output] = session.run([export.output], {feed.name: _tensor(feed, batch) for feed in export.feeds})
            outputs.append(output.reshape(len(batch), -1))
        return np.concatenate(outputs).astype(float)

    return run


def _tensor(feed: Feed, matrix: np.ndarray) -> np.ndarray:
    values = np.column_stack([_decoded(source, matrix[:, source.column]) for source in feed.sources])
    if feed.dtype != "string":
        values = values.astype(float)
        if not feed.dtype.startswith("float") and (values % 1 != 0).any():
            raise NotWholeNumbers(f"its input `{feed.name}` takes only whole numbers")
        values = values.astype(feed.dtype)
    return values[:, 0] if feed.flat else values


def _decoded(source: FeedColumn, column: np.ndarray) -> np.ndarray:
    missing: Any = np.nan if source.blank is None else source.blank
    if source.values is None:
        return np.where(np.isnan(column), missing, column)
    return np.array([*source.values, missing], dtype=object)[np.nan_to_num(column, nan=-1).astype(int)]


def check_in_browser(graph: bytes) -> None:
    """Opens a graph that was written elsewhere in the site's own runtime, which has fewer operators than Python's."""
    packed, runtime, trial = (
        (TEMPLATES / name).read_text("utf-8")
        for name in ("vendor/onnxruntime-wasm.js", "vendor/onnxruntime.js", "try-model.js")
    )
    wasm = json.loads(packed[packed.index("{") : packed.rindex("}") + 1])
    binary = gzip.decompress(base64.b64decode(wasm["gzippedBinary"]))
    # A bare engine has no modules, so the loader becomes a plain script, and `import` a function that returns it.
    loader = wasm["loader"].partition("export default")[0].replace("import.meta.url", '""')
    with closing(new_engine()) as engine:
        opens = engine.eval("\n;".join([trial, loader, runtime.replace("await import(", "await loader("), "opens"]))
        if not opens(base64.b64encode(graph).decode(), base64.b64encode(binary).decode()).get():
            raise NoOnnxCopy("The model needs an operator or a version of ONNX that the runtime for browsers lacks.")
