"""CatBoost's oblivious trees as ONNX.

Every node at one depth of such a tree asks the same question, so a row's answers are the binary digits of its leaf.
A question may concern a combination of categories and ranges of numbers. Each is copied as a table of its answers.
"""

from collections import defaultdict
from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
import onnx
import onnx.parser
from onnx import TensorProto

from generator.models.errors import NoCopy
from generator.models.onnx.graphs import Term, behind, both_classes, constant, graph_of

# By place, the values of each input that a question can tell apart.
Axes = dict[int, list[Any]]
# The places of the inputs that a question concerns, each with its borders if it is a number.
Subject = tuple[tuple[int, tuple[float, ...]], ...]
# Each takes a byte in the script that every patient's page loads.
MOST_ANSWERS = 10_000_000
STEPS = """
    values = Gather <axis = 1> (prepared, columns)
    above = Greater(values, borders)
    bits = Cast <to = 1> (above)
    digits = Where(is_category, values, bits)
    weighted = Mul(digits, strides)
    cells = ReduceSum <keepdims = 0> (weighted, last)
    places = Add(cells, starts)
    indexes = Cast <to = 7> (places)
    stored = Gather(table, indexes)
    answers = Cast <to = 1> (stored)
    asked = Gather <axis = 1> (answers, questions)
    shifted = Mul(asked, powers)
    own_leaves = ReduceSum <keepdims = 0> (shifted, last)
    leaf_numbers = Cast <to = 7> (own_leaves)
    leaves = Add(leaf_numbers, first_leaves)
    reached = Gather(leaf_values, leaves)
    total = ReduceSum(reached, last)
    margin = Add(total, bias)
    for = Cast <to = 1> (margin)
"""


def oblivious_graph(
    saved: dict[str, Any], words: Axes, answers_to: Callable[[Axes, list[tuple[int, int]]], Any]
) -> onnx.ModelProto:
    """It takes a category as its position among `words`, the last of which stands for any other."""
    trees, (scale, [bias]) = saved["oblivious_trees"], saved["scale_and_bias"]
    asked = [[split["split_index"] for split in tree["splits"] or ()] for tree in trees]
    found_at = {index: (tree, depth) for tree, own in enumerate(asked) for depth, index in enumerate(own)}
    subjects, by_subject = subjects_of(saved["features_info"]), defaultdict(list)
    for index in found_at:
        by_subject[subjects[index]].append(index)
    # A value equal to a border is not above it.
    axes = {own: {place: words.get(place) or [*borders, np.inf] for place, borders in own} for own in by_subject}
    if sum(prod(map(len, axes[own].values())) * len(indexes) for own, indexes in by_subject.items()) > MOST_ANSWERS:
        raise NoCopy("The model combines so many categories that a copy of it would be too large for a browser.")
    tables, digits, order = [], [], dict[int, int]()
    for subject, indexes in by_subject.items():
        tables += answers_to(axes[subject], [found_at[index] for index in indexes])
        digits += [_digits(subject, axes[subject])] * len(indexes)
        order |= {index: len(order) + number for number, index in enumerate(indexes)}
    columns, borders, strides = np.moveaxis(_padded(digits, (0, np.inf, 0)), 2, 0)
    questions, powers = np.moveaxis(_padded([[(order[i], 2**d) for d, i in enumerate(o)] for o in asked], (0, 0)), 2, 0)
    constants = {
        "columns": columns.astype(np.int64),
        "borders": borders.astype(np.float32),
        "is_category": np.isnan(borders),
        "strides": strides.astype(np.float32),
        "starts": np.cumsum([0, *map(len, tables[:-1])]).astype(np.float32),
        "table": np.concatenate([*tables, [0]]).astype(np.uint8),
        "questions": questions.astype(np.int64),
        "powers": powers.astype(np.float32),
        "first_leaves": np.cumsum([0, *(len(tree["leaf_values"]) for tree in trees[:-1])], dtype=np.int64),
        "leaf_values": np.concatenate([tree["leaf_values"] for tree in trees]).astype(float) * scale,
        "bias": np.array(float(bias)),
        "last": np.array([-1], dtype=np.int64),
    }
    steps = onnx.parser.parse_graph(f"steps (float[N, W] prepared) => (float[N, 1] for) {{{STEPS}}}").node
    nodes = [*(constant(*item) for item in constants.items()), *steps, *both_classes("log-odds")]
    terms = _terms(saved["features_info"], words)
    return behind(terms, len(terms), graph_of(nodes, "prepared", TensorProto.FLOAT, len(terms)), "questions")


def subjects_of(features: dict[str, Any]) -> list[Subject]:
    """What each possible split concerns, in the order of CatBoost's `split_index`."""
    numbers, categories = features.get("float_features", []), features.get("categorical_features", [])
    subjects: list[Subject] = [((f["flat_feature_index"], (cut,)),) for f in numbers for cut in f["borders"] or ()]
    subjects += [((f["flat_feature_index"], ()),) for f in categories for _ in f.get("values", ())]
    for statistic in features.get("ctrs", ()):
        parts: dict[int, list[float]] = defaultdict(list)
        for part in statistic["elements"]:
            if "cat_feature_index" in part:
                parts[categories[part["cat_feature_index"]]["flat_feature_index"]] = []
            else:
                parts[numbers[part["float_feature_index"]]["flat_feature_index"]].append(part["border"])
        subjects += [tuple((place, tuple(sorted(own))) for place, own in parts.items())] * len(statistic["borders"])
    return subjects


def _digits(subject: Subject, axes: Axes) -> list[tuple[int, float, int]]:
    """A column, a border or NaN for a category, and a stride: what adds up to a row's place in a table of answers."""
    sizes = list(map(len, axes.values()))
    return [
        (place, border, prod(sizes[axis + 1 :]))
        for axis, (place, borders) in enumerate(subject)
        for border in borders or [np.nan]
    ]


def _padded(rows: list[list[Any]], padding: tuple[float, ...]) -> np.ndarray:
    longest = max([1, *map(len, rows)])
    return np.array([own + [padding] * (longest - len(own)) for own in rows or [[]]], dtype=float)


def _terms(features: dict[str, Any], words: Axes) -> list[Term]:
    """A missing number is above every border, or below."""
    terms = [Term(place, len(own) - 1, range(len(own))) for place, own in words.items()]
    for feature in features.get("float_features", ()):
        missing = np.inf if feature["nan_value_treatment"] == "AsTrue" else -np.inf
        terms.append(Term(feature["flat_feature_index"], missing, slope=1.0))
    return sorted(terms, key=lambda term: term.source)
