"""Matching area codes that two programs wrote differently."""

import pandas as pd

from generator.cohort.cells import as_text
from generator.cohort.numbers import NOT_RECORDED
from generator.dtypes import matches
from generator.study.problems import quote
from generator.study.section import Cell
from generator.study.values import match_key

ZIP_DIGITS, ZIP4_DIGITS = 5, 9


def written_codes(column: pd.Series, missing: list[Cell]) -> pd.Series:
    """Codes as text, without what a spreadsheet adds."""
    text = as_text(column).str.replace(r"^'|^=\"|\"$", "", regex=True).str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    return text.mask(text.str.lower().isin(["", *map(match_key, missing)]))


def listed_codes(column: pd.Series, missing: list[Cell]) -> pd.Series:
    """The codes of an area table's rows that have one. "NA" can be a place, but not among numbers."""
    codes = written_codes(column, missing).dropna()
    others = codes[~codes.str.lower().isin(NOT_RECORDED)]
    return others if matches(others, r"\d+").all() else codes


def code_keys(codes: pd.Series) -> pd.Series:
    """Equal for codes that differ only in letter case, spacing or leading zeros."""
    joined = codes.str.replace(r"^(\d{5})-(\d{4})$", r"\1\2", regex=True)
    return joined.str.upper().str.replace(r"\s", "", regex=True).str.replace(r"^0+(\d+)$", r"\1", regex=True)


def without_plus_four(codes: pd.Series, known: pd.Series) -> pd.Series:
    """ZIP+4 codes cut to their ZIP code, if the `known` codes are no longer than that."""
    if not matches(known, rf"\d{{1,{ZIP_DIGITS}}}").all():
        return codes
    # Eight digits may be a ZIP+4 that lost a zero, or another kind of code. Only nine beside them settle it.
    shortest = ZIP4_DIGITS - 2 * matches(codes, r"\d{5}[- ]?\d{4}").any()
    run_together = matches(codes, rf"\d{{{shortest},{ZIP4_DIGITS}}}")
    return codes.mask(run_together, codes.str[:-4]).str.replace(r"^(\d{3,5})[- ](\d{4})?$", r"\1", regex=True)


def why_none_match(codes: pd.Series, known: pd.Series) -> str:
    if codes.empty:
        return "That column is empty in every row."
    ours, theirs = (side.value_counts().sort_index().idxmax() for side in (codes, known))
    examples = f"The data has codes such as {quote(ours)}, and the area table such as {quote(theirs)}"
    if any(matches(side, r"\d[.,]\d+[eE]\+?\d+").any() for side in (codes, known)):
        return f"{examples}. A spreadsheet has rounded them as numbers: export them again, as text."
    if len(ours) != len(theirs):
        return f"{examples}. They differ in length, so one side has a prefix or another kind of area. Make them alike."
    return f"{examples}. Check that the table covers these places, and that `key` names its codes."
