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

from generator.models.errors import NoOnnxCopy
from generator.models.onnx.graphs import ColumnTransform, two_class_graph, with_transforms
from generator.models.protocols import Unit

# By position, the values of each input that a question can tell apart.
Axes = dict[int, list[Any]]
# The positions of the inputs that a question concerns, each with its borders if it is a number.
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
    score = Cast <to = 1> (margin)
"""


def oblivious_graph(
    saved: dict[str, Any], words: Axes, answers_to: Callable[[Axes, list[tuple[int, int]]], Any]
) -> onnx.ModelProto:
    """Returns a graph that takes a category as its position among `words`, whose last stands for any other."""
    trees, (scale, [bias]) = saved["oblivious_trees"], saved["scale_and_bias"]
    asked = [[split["split_index"] for split in tree["splits"] or ()] for tree in trees]
    found_at = {index: (tree, depth) for tree, splits in enumerate(asked) for depth, index in enumerate(splits)}
    subjects, by_subject = subjects_of(saved["features_info"]), defaultdict(list)
    for index in found_at:
        by_subject[subjects[index]].append(index)
    # A value equal to a border is not above it.
    axes = {key: {column: words.get(column) or [*borders, np.inf] for column, borders in key} for key in by_subject}
    if sum(prod(map(len, axes[key].values())) * len(indexes) for key, indexes in by_subject.items()) > MOST_ANSWERS:
        raise NoOnnxCopy("The model combines so many categories that a copy of it would be too large for a browser.")
    tables, digits, order = [], [], dict[int, int]()
    for subject, indexes in by_subject.items():
        tables += answers_to(axes[subject], [found_at[index] for index in indexes])
        digits += [_digits(subject, axes[subject])] * len(indexes)
        order |= {index: len(order) + number for number, index in enumerate(indexes)}
    columns, borders, strides = np.moveaxis(_padded(digits, (0, np.inf, 0)), 2, 0)
    bits = [[(order[index], 2**depth) for depth, index in enumerate(splits)] for splits in asked]
    questions, powers = np.moveaxis(_padded(bits, (0, 0)), 2, 0)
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
    transforms = _transforms(saved["features_info"], words)
    head = two_class_graph(STEPS, constants, "float", Unit.LOG_ODDS)
    return with_transforms(transforms, len(transforms), head, "splits")


def subjects_of(features: dict[str, Any]) -> list[Subject]:
    """Returns what each possible split concerns, in the order of CatBoost's `split_index`."""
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
        subjects += [tuple((column, tuple(sorted(cuts))) for column, cuts in parts.items())] * len(statistic["borders"])
    return subjects


def _digits(subject: Subject, axes: Axes) -> list[tuple[int, float, int]]:
    """Returns each column, border (NaN for a category) and stride that locate a row in a table of answers."""
    sizes = list(map(len, axes.values()))
    return [
        (column, border, prod(sizes[axis + 1 :]))
        for axis, (column, borders) in enumerate(subject)
        for border in borders or [np.nan]
    ]


def _padded(rows: list[list[Any]], padding: tuple[float, ...]) -> np.ndarray:
    longest = max([1, *map(len, rows)])
    return np.array([row + [padding] * (longest - len(row)) for row in rows or [[]]], dtype=float)


def _transforms(features: dict[str, Any], words: Axes) -> list[ColumnTransform]:
    """Sends an unknown category to the last of its words, and a missing number above or below every border."""
    transforms = [ColumnTransform(column, len(known) - 1, range(len(known))) for column, known in words.items()]
    for feature in features.get("float_features", ()):
        missing = np.inf if feature["nan_value_treatment"] == "AsTrue" else -np.inf
        transforms.append(ColumnTransform(feature["flat_feature_index"], missing, slope=1.0))
    return sorted(transforms, key=lambda transform: transform.source)
