"""A supplied ONNX graph: what it takes, what it gives, and how it predicts."""

import re
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import pandas as pd
from onnx import TensorProto, helper

from generator.cohort.cohort import Cohort
from generator.errors import InputError
from generator.models.errors import first_line
from generator.models.explain.black_box import black_box
from generator.models.inputs import EncodedMatrix
from generator.models.load.category_mapping import InputColumn, ValueMapping
from generator.models.load.scoring import Scorer
from generator.models.onnx.runtime import check_in_browser, runner, runtime_errors
from generator.models.protocols import Explainer, Feed, FeedColumn, OnnxExport
from generator.problems import quote, quote_some
from generator.study.schema import Study
from generator.values import value_key

TYPES: dict[int, str] = {
    TensorProto.FLOAT: "float32",
    TensorProto.DOUBLE: "float64",
    TensorProto.INT64: "int64",
    TensorProto.INT32: "int32",
    TensorProto.BOOL: "bool",
    TensorProto.STRING: "string",
}
CATEGORY_LISTS = ("cats_strings", "keys_strings")
# Every supported runtime reads these.
IR_VERSION, COMMON_OPSET = 10, 21


@dataclass(frozen=True)
class OnnxGraph:
    """This is the predictor for a supplied graph."""

    export: OnnxExport
    predict: Scorer
    seed: int
    description: str = "ONNX model"

    def explainers(self, typical: np.ndarray) -> list[Explainer]:
        # A megabyte of trees or weights takes about as long to run as a small pipeline does.
        return [black_box(self.predict, typical, self.seed, 1 + len(self.export.graph) / 1e6)]

    def to_onnx(self, typical: np.ndarray) -> OnnxExport:
        check_in_browser(self.export.graph)
        return self.export


def graph_predictor(
    name: str, model: Any, mappings: list[ValueMapping], positive: list[int], matrix: EncodedMatrix, study: Study
) -> OnnxGraph:
    export = export_for(name, model, input_columns(name, model, study.models[name].features), mappings, positive)
    try:
        scorer = Scorer(name, runner(export), positive)
    except runtime_errors() as error:
        raise InputError(f"models.{name}.file: onnxruntime cannot open it: {first_line(error)}.") from None
    return OnnxGraph(export, scorer.checked([mapping.feature for mapping in mappings], matrix), study.seed)


def input_names(model: onnx.ModelProto) -> list[str] | None:
    """Returns the names of the graph's inputs, or None if it takes a matrix, whose columns have none."""
    entries = _entries(model)
    return [entry.name for entry in entries] if len(entries) > 1 and all(_width(e) == 1 for e in entries) else None


def input_columns(name: str, model: onnx.ModelProto, features: list[str]) -> dict[str, list[int]]:
    """Returns, for each of the graph's inputs, the positions in `features` of its columns."""
    entries = _entries(model)
    if names := input_names(model):
        # Converters replace what is not a letter or a digit in a column's name.
        indexes = {_letters_and_digits(feature): index for index, feature in enumerate(features)}
        found = {
            entry: features.index(entry) if entry in features else indexes.get(_letters_and_digits(entry))
            for entry in names
        }
        if set(found.values()) != set(range(len(features))):
            raise InputError(
                f"models.{name}.features: the model's inputs are {quote_some(names, 30)}. List exactly those columns."
            )
        return {entry: [index] for entry, index in found.items() if index is not None}
    widths = [_width(entry) or len(features) for entry in entries]
    if sum(widths) != len(features):
        raise InputError(
            f"models.{name}.features: the model takes {sum(widths)} columns, and {len(features)} are listed. "
            "List its inputs in its own order."
        )
    parts = np.split(np.arange(len(features)), np.cumsum(widths)[:-1])
    return {entry.name: part.tolist() for entry, part in zip(entries, parts, strict=True)}


def graph_mappings(name: str, model: onnx.ModelProto, study: Study, cohort: Cohort) -> list[ValueMapping]:
    """Maps each column of text to the categories of the encoder that it reaches; of several, to the best fit."""
    features = study.models[name].features
    indexes, mappings = input_columns(name, model, features), {}
    for entry in _entries(model):
        is_text = entry.type.tensor_type.elem_type == TensorProto.STRING
        lists = _category_lists(model, entry.name) if is_text else []
        for index in indexes[entry.name]:
            column = InputColumn(cohort.table[features[index]], cohort.originals[features[index]], study)
            held = set(map(value_key, column.tidied.dropna().unique().tolist())) if is_text else set()
            known = max([[], *lists], key=lambda words: len(held.intersection(map(value_key, words))))
            mappings[index] = column.mapping(known, is_text=is_text)
    return [mappings[index] for index in range(len(features))]


def _category_lists(model: onnx.ModelProto, entry: str) -> list[list[str]]:
    """Returns the categories of every encoder that this input reaches."""
    reached, lists = {entry}, []
    for node in model.graph.node:
        if reached.intersection(node.input):
            reached.update(node.output)
            lists += [list(map(bytes.decode, part.strings)) for part in node.attribute if part.name in CATEGORY_LISTS]
    return lists


def classes_of(model: onnx.ModelProto) -> list[Any] | None:
    for node in reversed(model.graph.node):
        for attribute in node.attribute:
            if attribute.name.startswith("classlabels_"):
                return [text.decode() for text in attribute.strings] or list(attribute.ints)
    for constant in model.graph.initializer:
        if constant.name == "classes":
            return onnx.numpy_helper.to_array(constant).ravel().tolist()
    return None


def export_for(
    name: str, model: onnx.ModelProto, columns: dict[str, list[int]], mappings: list[ValueMapping], positive: list[int]
) -> OnnxExport:
    """Returns a copy that takes any number of rows and gives only a tensor of probabilities, as a browser needs."""
    model = deepcopy(model)
    _lower_versions(model)
    graph, output = model.graph, _probability_output(name, model)
    maps = {node.output[0] for node in graph.node if node.op_type == "ZipMap"}
    maps |= {node.output[0] for node in graph.node if node.op_type == "Identity" and node.input[0] in maps}
    kept = [node for node in graph.node if maps.isdisjoint(node.output)]
    for field in ("node", "output", "value_info"):
        graph.ClearField(field)
    graph.node.extend(kept)
    graph.output.append(helper.make_empty_tensor_value_info(output))
    feeds = []
    for entry in _entries(model):
        tensor = entry.type.tensor_type
        if tensor.elem_type not in TYPES or len(tensor.shape.dim) > 2:
            raise InputError(f"models.{name}.file: its input {quote(entry.name)} is not a table of numbers or text.")
        if tensor.shape.dim:
            tensor.shape.dim[0].dim_param = "rows"
        dtype = TYPES[tensor.elem_type]
        sources = [_feed_column(name, index, mappings[index], dtype) for index in columns[entry.name]]
        feeds.append(Feed(entry.name, sources, dtype, flat=len(tensor.shape.dim) == 1))
    return OnnxExport(model.SerializeToString(), feeds, output, positive)


def protobuf_parts(message: Any) -> Iterator[Any]:
    """Yields every part of a graph, at any depth."""
    yield message
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from protobuf_parts(part)


def _lower_versions(model: onnx.ModelProto) -> None:
    """Lowers the versions of the library that saved the file, which runtimes refuse until they have caught up.

    The opset is lowered only as far as leaves every operator in it the same.
    """
    model.ir_version = min(model.ir_version, IR_VERSION)
    for opset in model.opset_import:
        if not opset.domain and COMMON_OPSET < opset.version <= onnx.defs.onnx_opset_version() and not model.functions:
            nodes = (part for part in protobuf_parts(model) if isinstance(part, onnx.NodeProto) and not part.domain)
            used = {node.op_type for node in nodes if onnx.defs.has(node.op_type, opset.version)}
            changed = [onnx.defs.get_schema(operator, opset.version).since_version for operator in used]
            opset.version = max([COMMON_OPSET, *changed])


def _feed_column(name: str, index: int, mapping: ValueMapping, dtype: str) -> FeedColumn:
    values, missing = mapping.values, None if pd.isna(mapping.missing) else mapping.missing
    if dtype == "string":
        texts = [str(value) for value in values or ()]
        if missing is None:
            # A converter writes the category of missing values as "nan".
            missing = "nan" if "nan" in texts else ""
        return FeedColumn(index, texts, str(missing))
    try:
        return FeedColumn(index, values and [float(value) for value in values], missing and float(missing))
    except ValueError:
        raise InputError(
            f"models.{name}.features: {quote(mapping.feature.name)} holds text, but the model takes a number there. "
            "Give the column as the model's own codes, or export the model together with its preprocessing."
        ) from None


def _probability_output(name: str, model: onnx.ModelProto) -> str:
    maps = [node.input[0] for node in model.graph.node if node.op_type == "ZipMap"]
    fractions = (TensorProto.FLOAT, TensorProto.DOUBLE)
    outputs = maps or [end.name for end in model.graph.output if end.type.tensor_type.elem_type in fractions]
    likely = outputs if len(outputs) == 1 else [end for end in outputs if re.search("prob|risk", end, re.IGNORECASE)]
    if len(likely) != 1:
        raise InputError(
            f"models.{name}.file: none of its outputs ({quote_some(end.name for end in model.graph.output)}) is "
            "clearly the probabilities. Export it with one such output, named `probabilities`."
        )
    return likely[0]


def _entries(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    constants = {constant.name for constant in model.graph.initializer}
    return [entry for entry in model.graph.input if entry.name not in constants]


def _width(entry: onnx.ValueInfoProto) -> int:
    """Returns an input's number of columns, or 0 if the graph does not say."""
    dimensions = entry.type.tensor_type.shape.dim
    return 1 if len(dimensions) == 1 else dimensions[-1].dim_value if dimensions else 0


def _letters_and_digits(name: str) -> str:
    return re.sub(r"[^0-9a-z]", "", name.casefold())
