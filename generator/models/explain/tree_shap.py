"""Exact path-dependent SHAP values of trees, for many rows at once.

Of an input on the way to a leaf, let z be the share of training weight that its splits let through, and s be 1 if
they let the row through. The leaf gives that input its value × (s − z) × ∫ Π (z + t (s − z)) dt, from t = 0 to 1,
with the product over the path's other inputs. That is a polynomial, so a few Gauss-Legendre points integrate it
exactly, and one pass down the tree and one back up serve every leaf.

Rows that answer the splits alike get the same values. So with many rows, a tree is taken a few leaves at a time,
and each distinct set of answers is worked out once.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
from scipy import sparse

from generator.models.protocols import Explainer
from generator.models.trees import Ensemble, Tree

# Sharing pays for so many rows, in trees so shallow that a subtree of so many splits holds several leaves.
FEWEST_ROWS, DEEPEST_SHARED, SPLITS_A_SUBTREE = 2_500, 12, 15
SAVED_BY_SHARING = 10
# This many steps take a minute or two. A step is one node of a tree, for one level of its depth and one row.
MOST_STEPS = 1.5e11
# Numbers in one array of a pass, which keeps it in the processor's cache; and answers held at once.
CELLS_A_PASS, FEWEST_ROWS_A_PASS, ROWS_AT_ONCE = 50_000, 64, 4_096


def tree_explainer(ensemble: Ensemble) -> Explainer:
    trees, code = ensemble.trees, ensemble.missing_code
    baseline = ensemble.offset + sum(tree.average for tree in trees)

    def explain(matrix: np.ndarray) -> tuple[float, np.ndarray]:
        with_nans = matrix if np.isnan(code).all() else np.where(matrix == code, np.nan, matrix)
        return baseline, tree_shap(trees, with_nans)

    steps = sum(
        len(tree.left) * tree.depth / (1 if tree.depth > DEEPEST_SHARED else SAVED_BY_SHARING) for tree in trees
    )
    return Explainer(ensemble.unit, "exact tree SHAP", explain, MOST_STEPS / (1 + steps))


def tree_shap(trees: list[Tree], matrix: np.ndarray) -> np.ndarray:
    """Returns each row's contributions, which add up to how far the sum of its leaves is from the average."""
    columns = np.ascontiguousarray(matrix.T, dtype=trees[0].cuts.dtype)
    totals = np.zeros(columns.shape, dtype=trees[0].values.dtype)
    for tree in (tree for tree in trees if tree.depth):
        if len(matrix) >= FEWEST_ROWS and tree.depth <= DEEPEST_SHARED:
            for leaves in _leaf_groups(tree):
                _add_shared(tree, _Subtree.of(tree, leaves), columns, totals)
            continue
        whole = _Subtree.of(tree, tree.paths)
        for rows in (slice(start, start + ROWS_AT_ONCE) for start in range(0, len(matrix), ROWS_AT_ONCE)):
            batch = columns[:, rows]
            totals[whole.features, rows] += whole.values(np.array([tree.departs(n, batch) for n in whole.splits]))
    return totals.T


def _leaf_groups(tree: Tree) -> Iterator[list[int]]:
    """Yields runs of neighbouring leaves that have at most `SPLITS_A_SUBTREE` splits above them."""
    leaves, splits = list[int](), set[int]()
    for leaf, path in tree.paths.items():
        if len(splits.union(path)) > SPLITS_A_SUBTREE:
            yield leaves
            leaves, splits = [], set()
        leaves.append(leaf)
        splits.update(path)
    yield leaves


def _add_shared(tree: Tree, subtree: "_Subtree", columns: np.ndarray, totals: np.ndarray) -> None:
    """Adds the subtree's contributions to `totals`, working out each distinct set of answers once."""
    packed = np.zeros(columns.shape[1], dtype=np.uint16)
    for node in reversed(subtree.splits):
        packed += packed
        packed += tree.departs(node, columns)
    keys, seen = packed.astype(np.intp), np.zeros(2 ** len(subtree.splits), dtype=bool)
    seen[keys] = True
    distinct, by_key = np.flatnonzero(seen), np.empty(len(seen), dtype=totals.dtype)
    answers = (distinct & 1 << np.arange(len(subtree.splits))[:, None]) > 0
    for feature, values in zip(subtree.features, subtree.values(answers), strict=True):
        by_key[distinct] = values
        totals[feature] += by_key.take(keys, mode="wrap")


@dataclass(frozen=True)
class _Subtree:
    """A subtree is some leaves of a tree with the splits above them, laid out level by level.

    Split k leads to position 2k + 1 for a missing value, and to 2k + 2 otherwise. Arrays are by position, or by split.
    """

    splits: list[int]
    positions: np.ndarray  # of each split
    levels: list[tuple[int, int]]  # ranges of splits
    earlier: np.ndarray  # the last position above that a split on the same input led to, or the root
    leaf_values: np.ndarray
    factors: np.ndarray  # at each point, from 1, s at `earlier` and s here: the change in the product
    credits: np.ndarray  # for those two s, at each point: the input's part of the leaves below
    features: np.ndarray
    by_feature: sparse.csc_array

    @classmethod
    def of(cls, tree: Tree, leaves: Iterable[int]) -> "_Subtree":
        counted = set(leaves)
        wanted = {node for leaf in counted for node in tree.paths[leaf]}
        nodes, earlier, positions, depths, last = [0], [0], [], [0], {0: dict[int, int]()}
        for position, node in enumerate(nodes):
            above = last.pop(position)
            if node in wanted:
                positions.append(position)
                feature = tree.features[node]
                for child in (tree.left[node], tree.right[node])[:: 1 if tree.missing_left[node] else -1]:
                    last[len(nodes)] = above | {feature: len(nodes)}
                    nodes.append(child)
                    earlier.append(above.get(feature, 0))
                    depths.append(depths[position] + 1)
        splits, covers = [nodes[position] for position in positions], tree.covers[nodes]
        shares = np.append(1, covers[1:] / np.maximum(covers[positions], 1e-300).repeat(2))
        through = shares.tolist()
        for position, prior in enumerate(earlier):
            through[position] *= through[prior]
        features, owners = np.unique([tree.features[node] for node in splits], return_inverse=True)
        before = np.array(through)[earlier, None]
        factors, credits = _coefficients(shares[:, None], before, min(depths[-1], len(features)))
        edges = np.arange(2 * len(splits) + 1)
        return cls(
            splits,
            np.array(positions),
            list(pairwise(np.searchsorted(np.array(depths)[positions], np.arange(depths[-1] + 1)).tolist())),
            np.array(earlier),
            np.where([node in counted for node in nodes], tree.values[nodes], 0)[:, None, None],
            factors.astype(tree.values.dtype),
            credits.astype(tree.values.dtype),
            features,
            sparse.csc_array((np.ones(len(edges) - 1, dtype=tree.values.dtype), owners.repeat(2), edges)),
        )

    def values(self, answers: np.ndarray) -> np.ndarray:
        """Returns the contribution of each of `features`, given whether each row (a column) departs at each split."""
        step = max(CELLS_A_PASS // self.factors[..., 0].size, FEWEST_ROWS_A_PASS)
        return np.hstack([self._pass(answers[:, at : at + step]) for at in range(0, answers.shape[1], step)])

    def _pass(self, answers: np.ndarray) -> np.ndarray:
        passes = np.ones((len(self.earlier), answers.shape[1]), dtype=bool)
        passes[1::2], passes[2::2] = ~answers, answers
        for first, end in self.levels[1:]:
            passes[2 * first + 1 : 2 * end + 1] &= passes[self.earlier[2 * first + 1 : 2 * end + 1]]
        states = np.empty((len(passes), 3, answers.shape[1]), dtype=self.factors.dtype)
        states[:, 0], states[:, 1], states[:, 2] = 1, passes[self.earlier], passes
        sums = self.factors @ states
        pairs = sums[1:].reshape(-1, 2, *sums.shape[1:])
        for first, end in self.levels[1:]:
            pairs[first:end] *= sums[self.positions[first:end], None]
        sums *= self.leaf_values
        for first, end in reversed(self.levels[1:]):
            sums[self.positions[first:end]] = pairs[first:end, 0] + pairs[first:end, 1]
        credited = self.credits[1:] @ sums[1:]
        credited *= states[1:, 1:]
        return self.by_feature @ (credited[:, 0] + credited[:, 1])


def _coefficients(share: np.ndarray, before: np.ndarray, most_inputs: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns `factors` and `credits`. A row passes an input's splits so far, fails this one, or failed before."""
    t, weights = _quadrature((most_inputs + 1) // 2)
    z = share * before
    old, new = before + t * (1 - before), z + t * (1 - z)
    passed, failed = new / old, z * (1 - t) / old
    factors = np.stack([np.broadcast_to(share, old.shape), failed - share, passed - failed], axis=2)
    credits = np.stack([-1 / (1 - t) - (1 - before) / old, (1 - z) / new + 1 / (1 - t)], axis=1) * weights
    return factors, credits


@cache
def _quadrature(count: int) -> tuple[np.ndarray, np.ndarray]:
    points, weights = np.polynomial.legendre.leggauss(count)
    return (points + 1) / 2, weights / 2
