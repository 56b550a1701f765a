"""Running an ONNX export, and proving that it agrees with its model: converters have drifted silently before."""

import base64
import gzip
import json
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from generator.javascript import new_engine
from generator.models.errors import NoCopy
from generator.models.inputs import EncodedMatrix, Input, in_few_calls, varied
from generator.models.protocols import Feed, OnnxExport, Predictor, Source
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
    for column, feature in enumerate(inputs):
        blanked = first.copy()
        blanked[:, column] = np.nan
        trials.append(np.concatenate([varied(first[0], column, feature.open_choices), blanked]))
    expected = list(in_few_calls(predictor.predict, trials))
    refused = [
        [None if np.isnan(v) else int(v) for v, risk in zip(feature.open_choices, own, strict=False) if np.isnan(risk)]
        for feature, own in zip(inputs, expected, strict=True)
    ]
    matrix, wanted = np.concatenate(trials), np.concatenate(expected)
    known = ~np.isnan(wanted)
    try:
        run = runner(export)
        outputs = np.concatenate([scored.in_batches(run), *([run(matrix[known])] if known.any() else [])])
    except runtime_errors():
        raise NoCopy("The model’s copy in ONNX, the format that a browser runs, fails to run.") from None
    differences = np.abs(outputs[:, export.positive].sum(axis=1) - np.append(risks, wanted[known]))
    largest = float(np.nan_to_num(differences, nan=1).max())
    if largest > TOLERANCE:
        raise NoCopy("The model’s copy in ONNX, the format that a browser runs, does not give the same risks.")
    return CheckedExport(export, largest, refused)


def runtime_errors() -> tuple[type[Exception], ...]:
    """What onnxruntime raises for a graph or an input that it cannot take. They have no common class."""
    from onnxruntime.capi import onnxruntime_pybind11_state as state

    names = ("Fail", "InvalidArgument", "InvalidGraph", "InvalidProtobuf", "NotImplemented", "RuntimeException")
    return ValueError, RuntimeError, *(getattr(state, name) for name in names)


def session_of(graph: bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def runner(export: OnnxExport) -> Callable[[np.ndarray], np.ndarray]:
    """From a matrix to the graph's output, with a column for each class."""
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
    values = np.column_stack([_values(source, matrix[:, source.column]) for source in feed.sources])
    if feed.dtype != "string":
        values = values.astype(float)
        if not feed.dtype.startswith("float") and (values % 1 != 0).any():
            raise ValueError(f"its input `{feed.name}` takes only whole numbers")
        values = values.astype(feed.dtype)
    return values[:, 0] if feed.flat else values


def _values(source: Source, column: np.ndarray) -> np.ndarray:
    blank: Any = np.nan if source.blank is None else source.blank
    if source.values is None:
        return np.where(np.isnan(column), blank, column)
    return np.array([*source.values, blank], dtype=object)[np.nan_to_num(column, nan=-1).astype(int)]


def check_in_browser(graph: bytes) -> None:
    """Tries a graph that was written elsewhere in the very runtime that the site carries."""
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
            raise NoCopy("The model needs an operator or a version of ONNX that the runtime for browsers lacks.")
