"""Trees and linear models as ONNX graphs, which take prepared columns and give each class's probability.

The usual converters copy a subtree for each category in a split, which never ends for a column of diagnosis
codes. Here each such split is a look-up before the trees, which then only compare numbers.
"""

from collections import defaultdict
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from generator.models.protocols import Unit
from generator.models.terms import OPSET, Term, behind
from generator.models.trees import Ensemble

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
