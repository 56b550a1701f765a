"""Preprocessing, trees and linear models as ONNX graphs.

Imputing, scaling, one-hot and other encodings are all a line or a look-up on one input. They run in double precision,
as in Python, or a value could cross a tree's split.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import compose, helper, numpy_helper, parser

from generator.models.protocols import Feed, FeedColumn, OnnxExport, Unit
from generator.models.trees import Ensemble

# The oldest opset is the first with `Where` and `IsNaN`, and the trees' is the first in double precision.
OPSET, OLDEST_OPSET, TREE_OPSET = 15, 9, 3
# `Equal` takes no floats in the oldest opset, so a difference is cast to a truth. That of NaN is true.
TRANSFORMS = """
transforms (double[?, {width}] inputs) => (double[?, ?] transformed) {{
    x = Gather <axis = 1> (inputs, source)
    is_nan = IsNaN(x)
    from_code = Sub(x, missing_code)
    differs = Cast <to = 9> (from_code)
    is_code = Not(differs)
    is_missing = Or(is_nan, is_code)
    from_first = Greater(x, minus_one)
    to_last = Less(x, last_level)
    listed = And(from_first, to_last)
    level = Where(listed, x, last_level)
    position = Add(level, start)
    index = Cast <to = 7> (position)
    stored = Gather(table, index)
    looked_up = Cast <to = 11> (stored)
    centred = Sub(x, centre)
    scaled = Mul(centred, slope)
    known = Add(scaled, looked_up)
    transformed = Where(is_missing, missing, known)
}}"""
TWO_CLASSES = """
classifier ({precision}[?, ?] prepared) => (float[?, ?] probabilities) {{
    {nodes}
    second = {link}(score)
    first = Sub(one, second)
    probabilities = Concat <axis = 1> (first, second)
}}"""
LINEAR_SCORE = """
    products = MatMul(prepared, slopes)
    sums = Add(products, intercepts)
    score = Cast <to = 1> (sums)"""


@dataclass(frozen=True)
class ColumnTransform:
    """A prepared column is (x − centre) × slope + levels[x], where x is the input at `source`.

    The last level is for any other x. Where x is NaN or `missing_code`, the column is `missing`.
    """

    source: int
    missing: float
    levels: Sequence[float] = (0.0,)
    centre: float = 0.0
    slope: float = 0.0
    missing_code: float = np.nan


def parse_graph(text: str, constants: Mapping[str, np.ndarray]) -> onnx.ModelProto:
    """Returns the model that is written in ONNX's own text format."""
    model = parser.parse_model(f'<ir_version: 8, opset_import: ["": {OPSET}, "ai.onnx.ml": {TREE_OPSET}]> {text}')
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in constants.items())
    return model


def export_of(model: onnx.ModelProto, positive: list[int]) -> OnnxExport:
    """Returns the export of a graph that takes the matrix as it is, and whose last output holds the probabilities."""
    [entry] = model.graph.input
    columns = [FeedColumn(column) for column in range(entry.type.tensor_type.shape.dim[1].dim_value)]
    return OnnxExport(model.SerializeToString(), [Feed(entry.name, columns)], model.graph.output[-1].name, positive)


def with_transforms(transforms: list[ColumnTransform], width: int, head: onnx.ModelProto, name: str) -> onnx.ModelProto:
    """Returns a graph that takes `width` columns, transforms them and gives the results to `head`."""
    table, starts = _level_table(transforms)
    constants = {
        "source": np.array([transform.source for transform in transforms], dtype=np.int64),
        "last_level": np.array([len(transform.levels) - 1 for transform in transforms], dtype=float),
        "start": starts,
        "table": table,
        "minus_one": np.array(-1.0),
    }
    for field in ("missing", "centre", "slope", "missing_code"):
        constants[field] = np.array([getattr(transform, field) for transform in transforms], dtype=float)
    first = compose.add_prefix_graph(parse_graph(TRANSFORMS.format(width=width), constants).graph, f"{name}.")
    [entry] = head.graph.input
    cast = helper.make_node("Cast", [first.output[0].name], [entry.name], to=entry.type.tensor_type.elem_type)
    nodes, initializers = [*first.node, cast, *head.graph.node], [*first.initializer, *head.graph.initializer]
    graph = helper.make_graph(nodes, "risk", first.input, head.graph.output, initializers)
    versions = {opset.domain: opset.version for opset in head.opset_import}
    versions[""] = max(versions.get("", 0), OLDEST_OPSET)
    opsets = [helper.make_opsetid(domain, version) for domain, version in sorted(versions.items())]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8)


def _level_table(transforms: list[ColumnTransform]) -> tuple[np.ndarray, np.ndarray]:
    """Returns all levels in one array, and where each transform's begin. One-hot columns share one 1 between zeros."""
    longest = max(len(transform.levels) for transform in transforms)
    pieces, starts, filled = [np.eye(1, 2 * longest, longest)[0]], [], 2 * longest
    for transform in transforms:
        levels = np.asarray(transform.levels, dtype=float)
        if np.count_nonzero(levels) <= 1 and levels.sum() in (0, 1):
            starts.append(longest - levels.argmax() if levels.any() else 0)
        else:
            pieces.append(levels)
            starts.append(filled)
            filled += len(levels)
    table = np.concatenate(pieces)
    return table.astype(np.uint8) if np.isin(table, (0, 1)).all() else table, np.array(starts, dtype=float)


def two_class_graph(nodes: str, constants: Mapping[str, np.ndarray], precision: str, unit: Unit) -> onnx.ModelProto:
    """Returns a graph of both classes' probabilities. `nodes` lead from `prepared` to the second class's `score`."""
    text = TWO_CLASSES.format(precision=precision, nodes=nodes, link="Sigmoid" if unit == Unit.LOG_ODDS else "Identity")
    return parse_graph(text, {**constants, "one": np.ones(1, dtype=np.float32)})


def linear_graph(slopes: np.ndarray, intercepts: np.ndarray) -> onnx.ModelProto:
    """Returns a logistic regression. `slopes` has one row, or one for each of three or more classes."""
    constants = {"slopes": slopes.T.astype(float), "intercepts": np.asarray(intercepts, dtype=float)}
    if len(slopes) == 1:
        return two_class_graph(LINEAR_SCORE, constants, "double", Unit.LOG_ODDS)
    nodes = f"{LINEAR_SCORE}\n probabilities = Softmax(score)"
    return parse_graph(f"classifier (double[?, ?] prepared) => (float[?, ?] probabilities) {{{nodes}}}", constants)


def tree_graph(ensemble: Ensemble, width: int) -> onnx.ModelProto:
    """Returns a graph in which each split on a category is a look-up before the trees, which only compare numbers.

    The usual converters copy a subtree for each category in a split, which never ends for a column of diagnosis codes.
    """
    codes = np.broadcast_to(ensemble.missing_code, width)
    transforms = [ColumnTransform(column, np.nan, slope=1.0, missing_code=code) for column, code in enumerate(codes)]
    fields, lookups = _tree_attributes(ensemble, width)
    for column, members in lookups:
        goes_right = np.isin(np.arange(max(members, default=0) + 2), members).tolist()
        transforms.append(ColumnTransform(column, np.nan, goes_right, missing_code=codes[column]))
    precision = "double" if ensemble.trees[0].cuts.dtype == np.float64 else "float"
    if precision == "double":
        for name in ("nodes_values", "target_weights", "base_values"):
            fields[f"{name}_as_tensor"] = numpy_helper.from_array(np.array(fields.pop(name), dtype=float))
    head = two_class_graph("score = ai.onnx.ml.TreeEnsembleRegressor(prepared)", {}, precision, ensemble.unit)
    head.graph.node[0].attribute.extend(helper.make_attribute(name, value) for name, value in fields.items())
    return with_transforms(transforms, width, head, "splits")


def _tree_attributes(ensemble: Ensemble, width: int) -> tuple[dict[str, Any], list[tuple[int, tuple[int, ...]]]]:
    """Returns the attributes of ONNX's tree operator, and each look-up's input and the categories that go right."""
    fields: dict[str, Any] = defaultdict(list, n_targets=1, base_values=[ensemble.offset])
    lookups: dict[tuple[int, tuple[int, ...]], int] = {}

    def add(prefix: str, **items: Any) -> None:
        for name, item in items.items():
            fields[f"{prefix}_{name}"].append(item)

    for number, tree in enumerate(ensemble.trees):
        waiting = [0]
        while waiting:
            node = waiting.pop()
            add("nodes", treeids=number, nodeids=node, missing_value_tracks_true=int(tree.missing_left[node]))
            if tree.left[node] < 0:
                add("nodes", modes="LEAF", featureids=0, values=0.0, truenodeids=0, falsenodeids=0)
                add("target", treeids=number, nodeids=node, ids=0, weights=float(tree.values[node]))
                continue
            column, cut, left, right = tree.features[node], float(tree.cuts[node]), tree.left[node], tree.right[node]
            if node in tree.go_right:
                column, cut = lookups.setdefault((column, tuple(tree.go_right[node])), width + len(lookups)), 0.5
            add("nodes", modes="BRANCH_LT", featureids=column, values=cut, truenodeids=left, falsenodeids=right)
            waiting += [right, left]
    return fields, list(lookups)
