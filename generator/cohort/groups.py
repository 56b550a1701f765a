"""Dividing the cohort into the groups that a study names, from values that hold no answer, one or several."""

import re
from itertools import pairwise

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from generator.cohort.cohort import Attribute, Cohort
from generator.cohort.outcomes import UNKNOWN
from generator.core.tables import MISSING
from generator.dtypes import TEXT
from generator.errors import InputError
from generator.io.cells import MOST_CODES, Tidier
from generator.io.columns import Need, Use
from generator.io.limits import MAX_GROUPS
from generator.io.numbers import NOT_RECORDED
from generator.problems import counted, likely_fix, quote, quote_some
from generator.study.data_settings import Group
from generator.study.schema import Study
from generator.values import NO, YES, Cell, cell_text, is_among, match_key, value_key

MOST_SITES = 30
OTHER_SITES = "Other sites"
# What programs write for an empty cell, bare or in brackets.
NULL_WORDS = (*NOT_RECORDED, "n.a", "blank", "empty", "missing", "nil", "undefined")
# Everyone has one of these, so `None` is no answer. Under insurance or a test's result it is one.
NEVER_NONE = re.compile(r"(?<![a-z])(race|ethnic|sex|gender)", re.IGNORECASE)
BETWEEN_ANSWERS = re.compile(r"""[;|,/+&^\[\]{}"']| and """)


def make_attribute(column: pd.Series, name: str, settings: Group) -> Attribute:
    """Divides the rows by a column's bins or labels, working on each distinct value once."""
    rows, distinct = pd.factorize(column, use_na_sentinel=False)
    values, counts = pd.Series(distinct), pd.Series(np.bincount(rows))
    labels, order = _binned(values, settings.bins) if settings.bins else _labelled(values, counts, name, settings)
    labels = labels.fillna(MISSING)
    sizes = counts.groupby(labels, observed=True).sum()
    groups = [group for group in order if group in sizes and group != MISSING]
    if not groups:
        raise InputError(f"groups.{name}: the column `{name}` is empty in every row.")
    if settings.reference is None:
        reference = max(groups, key=lambda group: sizes[group])
    else:
        reference = group_named(f"groups.{name}.reference", settings.reference, settings, groups)
    groups += [MISSING] if MISSING in sizes else []
    codes = pd.Index(groups).get_indexer(labels)
    recorded = values.dropna().sort_values()
    own, sizes = codes[recorded.index], counts.to_numpy()[recorded.index]
    typical = [
        _typical(recorded.array[own == code], sizes[own == code], binned=bool(settings.bins))
        for code in range(len(groups))
    ]
    return Attribute(name, groups, codes[rows], groups.index(reference), typical)


def check_needs_no_bins(column: pd.Series, name: str, settings: Group) -> None:
    """Refuses a measurement such as age that has no bins, since it would give a group for each of its values."""
    if settings.bins or settings.labels or column.dtype.kind != "f" or column.nunique() <= MOST_CODES:
        return
    raise InputError(
        f"groups.{name}: the column holds {column.nunique():,} different numbers. Divide them with `bins`, such as "
        f"`bins = [{', '.join(map(cell_text, suggested_bins(column)))}]`. If they are codes, set "
        f'`kind = "category"` under [columns.{name}].'
    )


def suggested_bins(column: pd.Series) -> list[float]:
    """Returns the quartiles, to two figures."""
    return sorted({float(f"{edge:.2g}") for edge in column.quantile([0.25, 0.5, 0.75])})


def unmatched_labels(column: pd.Series, name: str, settings: Group) -> list[str]:
    if settings.bins or not settings.labels:
        return []
    held = set(map(value_key, column.dropna().unique().tolist()))
    absent = [value for value in settings.labels if value_key(value) not in held]
    return [f"groups.{name}.labels: no row has {quote_some(absent)}."] if absent else []


def _binned(column: pd.Series, bins: list[float]) -> tuple[pd.Series, list[str]]:
    edges = sorted(set(bins))
    whole = bool((column.dropna() % 1 == 0).all()) and all(edge % 1 == 0 for edge in edges)
    middle = [_span(low, high, whole=whole) for low, high in pairwise(edges)]
    names = [f"Under {cell_text(edges[0])}", *middle, f"{cell_text(edges[-1])} and over"]
    return pd.cut(column, [-np.inf, *edges, np.inf], right=False, labels=names).astype(TEXT), names


def _span(low: float, high: float, *, whole: bool) -> str:
    if not whole:
        return f"{cell_text(low)} to under {cell_text(high)}"
    return cell_text(low) if high - low == 1 else f"{cell_text(low)}–{cell_text(high - 1)}"


def _labelled(column: pd.Series, counts: pd.Series, name: str, settings: Group) -> tuple[pd.Series, list[str]]:
    renamed = {value_key(value): label for value, label in settings.labels.items()}
    values = column.dropna().unique()
    names = {}
    if len(values) <= MAX_GROUPS + len(renamed):
        names = {value: renamed.get(value_key(value), cell_text(value)) for value in values.tolist()}
    if len(values) and not 0 < len(set(names.values())) <= MAX_GROUPS:
        raise InputError(
            f"groups.{name}: the column has {len(values):,} different values, and the limit is {MAX_GROUPS} groups. "
            "Merge them with `labels`, divide numbers with `bins`, or choose another column."
        )
    # A value that says "missing" joins the empty cells, and one that spells a label joins that label.
    spelling = {match_key(label): label for label in (*renamed.values(), MISSING)}
    labels = column.map({value: spelling.get(match_key(label), label) for value, label in names.items()}).astype(TEXT)
    sizes = counts.groupby(labels, observed=True).sum()
    numbers = {label: re.search(r"(^-)?\d+(\.\d+)?", label) for label in sizes.index}
    # Bands such as "[10-20)" keep their natural order; other groups go from the largest down.
    if all(numbers.values()):
        starts = {label: float(number[0]) for label, number in numbers.items() if number}
        return labels, sorted(starts, key=lambda label: (starts[label], label[0] == ">", label[0].isdigit(), label))
    return labels, sorted(sizes.index, key=lambda label: (-sizes[label], label))


def group_named(setting: str, typed: Cell, settings: Group, groups: list[str]) -> str:
    """Returns the group that a setting means, by its label or by the value that was given that label."""
    wanted = value_key(typed)
    renamed = {value_key(value): value_key(label) for value, label in settings.labels.items()}
    for key in (wanted, renamed.get(wanted)):
        for group in groups:
            if value_key(group).replace("–", "-") == (key or "").replace("–", "-"):
                return group
    raise InputError(f"{setting}: no group {quote(typed)}; {likely_fix(typed, groups)}")


def _typical(values: ExtensionArray, sizes: np.ndarray, *, binned: bool) -> object:
    """Returns the lower median of a band, or else the commonest value, given the sorted values and their counts."""
    if not len(values):
        return None
    return values[int(np.searchsorted(np.cumsum(sizes), sizes.sum() / 2) if binned else sizes.argmax())]


def tidy_groups(column: pd.Series, name: str, study: Study, notes: list[str]) -> pd.Series:
    """Blanks the words for an empty cell, and gives one spelling to the same answers in any order.

    A value that the study names stays as it is.
    """
    if column.dtype != TEXT:
        return column
    group, values = study.groups.get(name, Group()), column.dropna().unique().tolist()
    named = {match_key(value) for value in (*group.labels, *group.phrases, group.reference) if value is not None}
    words = {*NULL_WORDS, *(UNKNOWN if name == study.data.site else ())}
    if name == study.data.site or NEVER_NONE.search(name):
        words.add("none")
    # Beside a plus sign, a dash is a result.
    marks = "?.*_ " if any(value.startswith("+") for value in values) else "?.*_ -–—"
    bare = {value: key.strip(f"()[]<>{{}}\"'{marks}") for value in values if (key := match_key(value)) not in named}
    if empty := [value for value, key in bare.items() if not key or key in words]:
        blank = column.isin(empty)
        if told := [value for value in empty if match_key(value) != "missing"]:
            notes.append(
                f"In {quote(name)}, {quote_some(told)} is read as missing, in {counted(column.isin(told).sum())}. "
                f"If it is a real group, name it in `groups.{name}.labels`."
            )
        column = column.mask(blank)
    if name == study.data.site or len(values) > 10 * MAX_GROUPS:
        return column
    spelling: dict[frozenset[str], str] = {}
    merged = {}
    for value in sorted(set(values) - set(empty), key=lambda value: (value in bare, len(value), value)):
        answers = frozenset(filter(None, map(str.strip, BETWEEN_ANSWERS.split(match_key(value)))))
        # Numbers and signs, as in 1/2 or A+, are no list of answers, unless semicolons or bars part them.
        is_list = all(re.search(r"[^\W\d]{2}", answer) for answer in answers) and not value.endswith("+")
        is_list = is_list or bool(re.fullmatch(r"\w+( ?[;|] ?\w+)+", value))
        if is_list and spelling.setdefault(answers, value) != value and value in bare:
            merged[value] = spelling[answers]
    if merged:
        changes = ", ".join(f"{quote(old)} as {quote(new)}" for old, new in list(merged.items())[:3])
        notes.append(
            f"In {quote(name)}, the same answers in any order are one group: read {changes}. If the order matters, "
            f"name both in `groups.{name}.labels`."
        )
    return column.replace(merged) if merged else column


def from_boxes(cells: pd.DataFrame, name: str, group: Group, tidier: Tidier) -> pd.Series:
    """Joins the labels of each row's ticked boxes, as in "Black + White". A row with none is missing."""
    ticked: dict[str, pd.Series] = {}
    for box, label in group.boxes.items():
        column = Tidier(tidier.settings).tidy(cells[box], Use(f"groups.{name}.boxes", box, Need.CATEGORY))
        clear = column.isna() | is_among(column, (*NO, *NULL_WORDS, "unchecked", "not selected"))
        # A box holds one mark, such as 1, X or its label. With two, as in 1 and 2, either could be the tick.
        if len(marks := column[~clear & ~is_among(column, YES)].unique()) and column[~clear].nunique() > 1:
            raise InputError(
                f"groups.{name}.boxes: {quote(box)} holds {quote_some(map(cell_text, marks))} beside another mark, so "
                "it is not clear which is a tick. Write 1 for a tick and 0 for none, or list codes in `data.missing`."
            )
        ticked[label] = ~clear | ticked.get(label, False)
    answers = pd.Series("", cells.index, dtype=TEXT)
    for label in sorted(ticked):
        answers = answers.mask(ticked[label], answers + f" + {label}")
    return answers.str.removeprefix(" + ")


def site_attribute(cohort: Cohort, name: str | None) -> Attribute | None:
    """Returns the sites from the largest down, with the smallest pooled, or None unless there are two or more."""
    if name is None:
        return None
    sites = cohort.attributes.get(name)
    if sites is None:
        codes, values = pd.factorize(cohort.table[name], sort=True)
        largest = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:MOST_SITES]
        labels = np.array([OTHER_SITES] * len(values) + [MISSING], dtype=object)
        labels[largest] = [cell_text(value) for value in values[largest].tolist()]
        order = pd.Index(dict.fromkeys([*labels[largest], OTHER_SITES, MISSING]).keys())
        used, codes = np.unique(order.get_indexer(labels)[codes], return_inverse=True)
        sites = Attribute(name, order[used].tolist(), codes, 0, [])
    return sites if len(sites.groups) > 1 else None
