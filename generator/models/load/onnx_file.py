"""What an ONNX graph takes and gives."""

import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import numpy as np
import onnx
import pandas as pd
from onnx import TensorProto, helper

from generator.errors import InputError
from generator.models.load.category_mapping import Spelling
from generator.models.protocols import Feed, OnnxExport, Source
from generator.problems import quote, quote_some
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


def input_names(model: onnx.ModelProto) -> list[str] | None:
    """None if the graph takes one matrix, whose columns have no names."""
    entries = _entries(model)
    return [entry.name for entry in entries] if len(entries) > 1 and all(_width(e) == 1 for e in entries) else None


def input_columns(name: str, model: onnx.ModelProto, features: list[str]) -> dict[str, list[int]]:
    """For each of the graph's inputs, the places in `features` of its columns."""
    entries = _entries(model)
    if names := input_names(model):
        # Converters replace what is not a letter or a digit in a column's name.
        places = {_plain(feature): place for place, feature in enumerate(features)}
        found = {entry: features.index(entry) if entry in features else places.get(_plain(entry)) for entry in names}
        if set(found.values()) != set(range(len(features))):
            raise InputError(
                f"models.{name}.features: the model's inputs are {quote_some(names, 30)}. List exactly those columns."
            )
        return {entry: [place] for entry, place in found.items() if place is not None}
    widths = [_width(entry) or len(features) for entry in entries]
    if sum(widths) != len(features):
        raise InputError(
            f"models.{name}.features: the model takes {sum(widths)} columns, and {len(features)} are listed. "
            "List its inputs in its own order."
        )
    parts = np.split(np.arange(len(features)), np.cumsum(widths)[:-1])
    return {entry.name: part.tolist() for entry, part in zip(entries, parts, strict=True)}


def known_strings(model: onnx.ModelProto, columns: dict[str, list[int]], table: pd.DataFrame) -> dict[int, list[str]]:
    """For each column of text, the categories of the encoder that it reaches; of several, the one that fits best."""
    known = {}
    for entry in _entries(model):
        if entry.type.tensor_type.elem_type == TensorProto.STRING:
            reached, lists = {entry.name}, []
            for node in model.graph.node:
                if reached.intersection(node.input):
                    reached.update(node.output)
                    lists += [[s.decode() for s in a.strings] for a in node.attribute if a.name in CATEGORY_LISTS]
            for place in columns[entry.name]:
                held = set(map(value_key, table.iloc[:, place].dropna().unique().tolist()))
                known[place] = max([[], *lists], key=lambda own: len(held.intersection(map(value_key, own))))
    return known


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
    name: str, model: onnx.ModelProto, columns: dict[str, list[int]], spellings: list[Spelling], positive: list[int]
) -> OnnxExport:
    """A copy that takes any number of rows and gives only a tensor of probabilities, as a browser needs."""
    model = deepcopy(model)
    _state_lowest_versions(model)
    graph, output = model.graph, _probabilities(name, model)
    kept = [node for node in graph.node if node.op_type != "ZipMap" and not _passes_on_a_map(node, model)]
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
        sources = [_source(name, place, spellings[place], dtype) for place in columns[entry.name]]
        feeds.append(Feed(entry.name, sources, dtype, flat=len(tensor.shape.dim) == 1))
    return OnnxExport(model.SerializeToString(), feeds, output, positive)


def messages(message: Any) -> Iterator[Any]:
    """Every part of a graph, at any depth."""
    yield message
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from messages(part)


def _state_lowest_versions(model: onnx.ModelProto) -> None:
    """A file bears the versions of the library that saved it, which runtimes refuse until they have caught up.

    The opset is lowered only as far as leaves every operator in it the same.
    """
    model.ir_version = min(model.ir_version, IR_VERSION)
    for opset in model.opset_import:
        if not opset.domain and COMMON_OPSET < opset.version <= onnx.defs.onnx_opset_version() and not model.functions:
            used = {part.op_type for part in messages(model) if isinstance(part, onnx.NodeProto) and not part.domain}
            changed = [
                schema.since_version
                for schema in onnx.defs.get_all_schemas_with_history()
                if schema.name in used and not schema.domain and schema.since_version <= opset.version
            ]
            opset.version = max([COMMON_OPSET, *changed])


def _source(name: str, place: int, spelling: Spelling, dtype: str) -> Source:
    values, blank = spelling.values, None if pd.isna(spelling.blank) else spelling.blank
    if dtype == "string":
        texts = [str(value) for value in values or ()]
        # A converter writes the category of missing values as "nan".
        return Source(place, texts, str(blank) if blank is not None else "nan" if "nan" in texts else "")
    try:
        return Source(place, values and [float(value) for value in values], blank and float(blank))
    except ValueError:
        raise InputError(
            f"models.{name}.features: {quote(spelling.feature.name)} holds text, but the model takes a number there. "
            "Give the column as the model's own codes, or export the model together with its preprocessing."
        ) from None


def _probabilities(name: str, model: onnx.ModelProto) -> str:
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


def _passes_on_a_map(node: onnx.NodeProto, model: onnx.ModelProto) -> bool:
    return node.op_type == "Identity" and any(
        other.op_type == "ZipMap" and node.input[0] in other.output for other in model.graph.node
    )


def _entries(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    constants = {constant.name for constant in model.graph.initializer}
    return [entry for entry in model.graph.input if entry.name not in constants]


def _width(entry: onnx.ValueInfoProto) -> int:
    """0 if the graph does not say."""
    dimensions = entry.type.tensor_type.shape.dim
    return 1 if len(dimensions) == 1 else dimensions[-1].dim_value if dimensions else 0


def _plain(name: str) -> str:
    return re.sub(r"[^0-9a-z]", "", name.casefold())
