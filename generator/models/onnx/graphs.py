"""Preprocessing as ONNX, one prepared column at a time.

Imputing, scaling, one-hot and other encodings, and a tree's question about a category, are all a line or a
look-up on one input. They run in double precision, as in Python, or a value could cross a tree's split.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from generator.models.protocols import Feed, OnnxExport, Source, Unit
from generator.models.trees import Ensemble

OPSET = 15
# The first with `Where` and `IsNaN`.
OLDEST_OPSET = 9


@dataclass(frozen=True)
class Term:
    """(x − centre) × slope + levels[x], or `missing` where x is NaN or `blank`. The last level is for any other x."""

    source: int
    missing: float
    levels: Sequence[float] = (0.0,)
    centre: float = 0.0
    slope: float = 0.0
    blank: float = np.nan


def export_of(graph: onnx.ModelProto, width: int, positive: list[int]) -> OnnxExport:
    """For a graph that takes the matrix as it is, and whose last output holds the probabilities."""
    feed = Feed(graph.graph.input[0].name, [Source(column) for column in range(width)])
    return OnnxExport(graph.SerializeToString(), [feed], graph.graph.output[-1].name, positive)


def behind(terms: list[Term], width: int, head: onnx.ModelProto, stage: str) -> onnx.ModelProto:
    """A graph that takes `width` columns, works out the terms and gives them to `head`."""
    table, starts = _table(terms)
    constants = {
        "source": np.array([term.source for term in terms], dtype=np.int64),
        "size": np.array([len(term.levels) - 1 for term in terms], dtype=float),
        **{
            name: np.array([getattr(t, name) for t in terms], float) for name in ("missing", "centre", "slope", "blank")
        },
        "start": starts,
        "table": table,
        "minus_one": np.array(-1.0),
    }
    steps: list[tuple[str, str, str, dict[str, Any]]] = [
        ("x", "Gather", "inputs source", {"axis": 1}),
        ("is_nan", "IsNaN", "x", {}),
        # `Equal` takes no floats in the oldest opset, and a comparison with NaN is always false.
        ("from_blank", "Sub", "x blank", {}),
        ("differs", "Cast", "from_blank", {"to": TensorProto.BOOL}),
        ("is_blank", "Not", "differs", {}),
        ("is_missing", "Or", "is_nan is_blank", {}),
        ("from_first", "Greater", "x minus_one", {}),
        ("to_last", "Less", "x size", {}),
        ("listed", "And", "from_first to_last", {}),
        ("level", "Where", "listed x size", {}),
        ("place", "Add", "level start", {}),
        ("index", "Cast", "place", {"to": TensorProto.INT64}),
        ("stored", "Gather", "table index", {}),
        ("looked_up", "Cast", "stored", {"to": TensorProto.DOUBLE}),
        ("centred", "Sub", "x centre", {}),
        ("scaled", "Mul", "centred slope", {}),
        ("known", "Add", "scaled looked_up", {}),
        ("terms", "Where", "is_missing missing known", {}),
    ]
    nodes = [
        helper.make_node(operator, [f"{stage}.{name}" for name in given.split()], [f"{stage}.{result}"], **attributes)
        for result, operator, given, attributes in steps
    ]
    [entry] = head.graph.input
    nodes.append(helper.make_node("Cast", [f"{stage}.terms"], [entry.name], to=entry.type.tensor_type.elem_type))
    graph = helper.make_graph(
        [*nodes, *head.graph.node],
        "risk",
        [helper.make_tensor_value_info(f"{stage}.inputs", TensorProto.DOUBLE, [None, width])],
        head.graph.output,
        [
            *(numpy_helper.from_array(array, f"{stage}.{name}") for name, array in constants.items()),
            *head.graph.initializer,
        ],
    )
    opsets = {opset.domain: opset.version for opset in head.opset_import}
    opsets[""] = max(opsets.get("", 0), OLDEST_OPSET)
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid(*o) for o in sorted(opsets.items())], ir_version=8
    )


def _table(terms: list[Term]) -> tuple[np.ndarray, np.ndarray]:
    """All levels in one array, and where each term's begin. A one-hot encoding shares a single 1 between zeros."""
    longest = max(len(term.levels) for term in terms)
    pieces, starts, filled = [np.eye(1, 2 * longest, longest)[0]], [], 2 * longest
    for term in terms:
        levels = np.asarray(term.levels, dtype=float)
        if np.count_nonzero(levels) <= 1 and levels.sum() in (0, 1):
            starts.append(longest - levels.argmax() if levels.any() else 0)
        else:
            pieces.append(levels)
            starts.append(filled)
            filled += len(levels)
    table = np.concatenate(pieces)
    return table.astype(np.uint8) if np.isin(table, (0, 1)).all() else table, np.array(starts, dtype=float)


# The first in which trees may compare numbers in double precision.
TREE_OPSET = 3


def tree_graph(ensemble: Ensemble, width: int) -> onnx.ModelProto:
    blanks = np.broadcast_to(ensemble.blank, width)
    terms = [Term(column, np.nan, slope=1.0, blank=blank) for column, blank in enumerate(blanks)]
    questions: dict[tuple[int, tuple[int, ...]], int] = {}
    fields: dict[str, Any] = defaultdict(list)
    for number, tree in enumerate(ensemble.trees):
        waiting = [0]
        while waiting:
            node = waiting.pop()
            split = {"treeids": number, "nodeids": node, "missing_value_tracks_true": int(tree.missing_left[node])}
            if tree.left[node] < 0:
                leaf = {"treeids": number, "nodeids": node, "ids": 0, "weights": float(tree.values[node])}
                for name, item in leaf.items():
                    fields[f"target_{name}"].append(item)
                column, cut, mode, left, right = 0, 0.0, "LEAF", 0, 0
            else:
                column, cut, mode = tree.features[node], float(tree.cuts[node]), "BRANCH_LT"
                left, right = tree.left[node], tree.right[node]
                waiting += [right, left]
            if node in tree.go_right:
                column, cut = questions.setdefault((column, tuple(tree.go_right[node])), width + len(questions)), 0.5
            fields["nodes_modes"].append(mode)
            split |= {"featureids": column, "truenodeids": left, "falsenodeids": right}
            for name, item in (split | {"values": cut}).items():
                fields[f"nodes_{name}"].append(item)
    for column, members in questions:
        answers = np.isin(np.arange(max(members, default=0) + 2), members).tolist()
        terms.append(Term(column, np.nan, answers, blank=blanks[column]))
    fields["base_values"], precision = [ensemble.offset], TensorProto.FLOAT
    if ensemble.trees[0].cuts.dtype == np.float64:
        precision = TensorProto.DOUBLE
        for name in ("nodes_values", "target_weights", "base_values"):
            fields[f"{name}_as_tensor"] = numpy_helper.from_array(np.array(fields.pop(name), dtype=float))
    trees = helper.make_node("TreeEnsembleRegressor", ["answers"], ["for"], domain="ai.onnx.ml", n_targets=1, **fields)
    head = graph_of([trees, *both_classes(ensemble.unit)], "answers", precision, len(terms))
    return behind(terms, width, head, "questions")


def linear_graph(slopes: np.ndarray, intercepts: np.ndarray) -> onnx.ModelProto:
    """A logistic regression. `slopes` has one row, or one for each of three or more classes."""
    nodes = [
        constant("slopes", slopes.T.astype(float)),
        constant("intercepts", np.asarray(intercepts, dtype=float)),
        helper.make_node("MatMul", ["prepared", "slopes"], ["products"]),
        helper.make_node("Add", ["products", "intercepts"], ["sums"]),
        helper.make_node("Cast", ["sums"], ["for"], to=TensorProto.FLOAT),
        *(both_classes("log-odds") if len(slopes) == 1 else [helper.make_node("Softmax", ["for"], ["probabilities"])]),
    ]
    return graph_of(nodes, "prepared", TensorProto.DOUBLE, slopes.shape[1])


def both_classes(unit: Unit) -> list[onnx.NodeProto]:
    """From `for`, the second class's log-odds or probability, to both classes' probabilities."""
    return [
        helper.make_node("Sigmoid" if unit == "log-odds" else "Identity", ["for"], ["second"]),
        constant("one", np.ones(1, dtype=np.float32)),
        helper.make_node("Sub", ["one", "second"], ["first"]),
        helper.make_node("Concat", ["first", "second"], ["probabilities"], axis=1),
    ]


def constant(name: str, values: np.ndarray) -> onnx.NodeProto:
    return helper.make_node("Constant", [], [name], value=numpy_helper.from_array(values))


def graph_of(nodes: list[onnx.NodeProto], entry: str, precision: int, width: int) -> onnx.ModelProto:
    takes = helper.make_tensor_value_info(entry, precision, [None, width])
    gives = helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, [None, None])
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("ai.onnx.ml", TREE_OPSET)]
    return helper.make_model(helper.make_graph(nodes, "model", [takes], [gives]), opset_imports=opsets)
