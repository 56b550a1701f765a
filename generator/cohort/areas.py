"""Joining tables about places to the patients, by an area code. No row is lost in a join.

A row with no code, or an unknown one, keeps its facts missing. The facts describe a place and not a person, so their
labels say so. An index is standardised over the table's rows, so a national table gives a national scale.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from generator.cohort.rows import first_repeat
from generator.dtypes import matches
from generator.errors import InputError
from generator.io.cells import Tidier, as_text
from generator.io.columns import Need, Use
from generator.io.numbers import NOT_RECORDED
from generator.io.tables import read_file
from generator.problems import Problems, counted, quote, quote_some
from generator.study.column_uses import area_uses
from generator.study.data_checks import area_errors
from generator.study.data_settings import Area, AreaIndex, Data
from generator.study.schema import Study
from generator.values import Cell, match_key, names_match

ZIP_DIGITS, ZIP4_DIGITS = 5, 9


@dataclass(frozen=True)
class AreaTable:
    """An area table has one row for each area, with tidy `facts` under the names by which the study knows them."""

    name: str
    settings: Area
    codes: pd.Series
    facts: pd.DataFrame
    tidier: Tidier


def read_areas(study: Study, uses: list[Use]) -> list[AreaTable]:
    problems, tables = Problems(), []
    for name in study.areas:
        with problems.gathered(), area_errors(name):
            tables.append(_read(name, study, uses))
    problems.report()
    return tables


def _read(name: str, study: Study, uses: list[Use]) -> AreaTable:
    area = study.areas[name]
    own_uses = area_uses(name, area.model_dump())
    file = area.model_dump(include={"path", "decimal", "sheet", "encoding"})
    settings = Data(**file, missing=[*study.data.missing, *area.missing])
    raw = read_file(settings, own_uses)
    tidier = Tidier(settings, raw.decimal, list(raw.notes))
    codes = _listed_codes(raw.cells[area.key or area.code], settings.missing)
    cells, problems, facts = raw.cells.loc[codes.index], Problems(), {}
    with problems.gathered():
        _check_codes(codes, name)
    for column in area.columns:
        joined = area.prefix + column
        wanted = [use for use in uses if names_match(use.column, joined)]
        use = max([Use(f"areas.{name}.columns", joined, Need.ANYTHING), *wanted], key=lambda use: use.need)
        kinds = {study.column(use.column).kind for use in wanted}
        with problems.gathered():
            use = replace(use, need=Need.NUMBER) if "number" in kinds else use
            facts[joined] = tidier.tidy(cells[column], use, category="category" in kinds)
    for index, parts in area.indices.items():
        with problems.gathered():
            facts[area.prefix + index] = _index(cells, parts, f"areas.{name}.indices.{index}", tidier)
    problems.report()
    return AreaTable(name, area, codes, pd.DataFrame(facts), tidier)


def _check_codes(codes: pd.Series, name: str) -> None:
    if codes.empty:
        raise InputError(f"areas.{name}.path: the table has no row with a code in {quote(codes.name)}.")
    keys = _code_keys(codes)
    if not keys.is_unique:
        raise InputError(
            f"areas.{name}.key: {first_repeat(keys, codes)}, so a patient would match both. Keep one row for each "
            "area, such as the latest year's."
        )


def _index(cells: pd.DataFrame, parts: AreaIndex, key: str, tidier: Tidier) -> pd.Series:
    """Returns the sum of the parts' standard scores, itself standardised. It is missing where any part is.

    Each area counts once, whoever lives there, so the index learns nothing from held-out patients.
    """
    signs = dict.fromkeys(parts.higher, 1) | dict.fromkeys(parts.lower, -1)
    values = pd.DataFrame(
        {part: sign * tidier.tidy(cells[part], Use(key, part, Need.NUMBER)) for part, sign in signs.items()}
    )
    if flat := [part for part in values if values[part].nunique() < 2]:
        raise InputError(f"{key}: {quote_some(flat)} does not vary between areas, so it cannot rank them. Remove it.")
    total = _standardised(values).sum(axis=1, skipna=False)
    if not total.std(ddof=0) > 1e-9:
        raise InputError(f"{key}: its parts cancel out, or few areas have them all. Check `higher` and `lower`.")
    # Rounding keeps the order of the table's rows out of the last digits.
    return _standardised(total).round(6)


def _standardised(values: pd.DataFrame) -> pd.DataFrame:
    return (values - values.mean()) / values.std(ddof=0)


def join_areas(
    cells: pd.DataFrame, areas: list[AreaTable], uses: list[Use], tidier: Tidier
) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    """Returns the patients' cells with each area's facts beside them, and whether each row matched in each join."""
    problems, columns, results = Problems(), dict[str, pd.Series](), {}
    for area in areas:
        with problems.gathered():
            places, results[area.name] = _match(cells[area.settings.code], area, tidier)
            for name, facts in area.facts.items():
                column = pd.Series(facts.array.take(places, allow_fill=True), cells.index)
                columns |= {use.column: column for use in uses if names_match(use.column, name)}
            tidier.notes.extend(f"Area table {quote(area.name)}: {note}" for note in area.tidier.notes)
            tidier.truth_columns.update(area.tidier.truth_columns)
    problems.report()
    return pd.concat([cells, pd.DataFrame(columns)], axis=1) if columns else cells, results


def _match(column: pd.Series, area: AreaTable, tidier: Tidier) -> tuple[np.ndarray, pd.DataFrame]:
    """Returns each row's position in the area table, or -1, and whether it matched. Each spelling is tried once."""
    rows, spellings = pd.factorize(column, use_na_sentinel=False)
    written = _written_codes(pd.Series(spellings), tidier.settings.missing)
    codes = _without_plus_four(written, area.codes)
    places = pd.Index(_code_keys(area.codes)).get_indexer(_code_keys(codes))
    found, table = places >= 0, f"the area table {quote(area.name)}"
    if not found.any():
        raise InputError(
            f"areas.{area.name}.code: no code in {quote(column.name)} is in {area.settings.path.name}. "
            + _why_none_match(written.dropna(), area.codes)
        )
    cut, unknown = found & (codes != written), ~found & codes.notna() & ~codes.str.lower().isin(NOT_RECORDED)
    respelt = found & (codes != area.codes.to_numpy()[places])
    for which, told in (
        (cut, f"matched {table} by the first five digits of a ZIP+4 code"),
        (respelt, f"matched {table} only when leading zeros, letter case and spacing were ignored"),
        (unknown, f"had a code that is not in {table}, such as {quote_some(sorted(written[unknown])[:3])}"),
    ):
        if count := which.to_numpy()[rows].sum():
            tidier.notes.append(f"In {quote(column.name)}, {counted(count)} {told}.")
    results = pd.DataFrame({"matched": found, "no_code": ~found & ~unknown, "unmatched": unknown})
    return places[rows], results.take(rows).set_axis(column.index)


def _written_codes(column: pd.Series, missing: list[Cell]) -> pd.Series:
    """Returns codes as text, without what a spreadsheet adds."""
    text = as_text(column).str.replace(r"^'|^=\"|\"$", "", regex=True).str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    return text.mask(text.str.lower().isin(["", *map(match_key, missing)]))


def _listed_codes(column: pd.Series, missing: list[Cell]) -> pd.Series:
    """Returns the codes of an area table's rows that have one. "NA" can be a place, but not among numbers."""
    codes = _written_codes(column, missing).dropna()
    others = codes[~codes.str.lower().isin(NOT_RECORDED)]
    return others if matches(others, r"\d+").all() else codes


def _code_keys(codes: pd.Series) -> pd.Series:
    """Returns keys that are equal for codes that differ only in letter case, spacing or leading zeros."""
    joined = codes.str.replace(r"^(\d{5})-(\d{4})$", r"\1\2", regex=True)
    return joined.str.upper().str.replace(r"\s", "", regex=True).str.replace(r"^0+(\d+)$", r"\1", regex=True)


def _without_plus_four(codes: pd.Series, known: pd.Series) -> pd.Series:
    """Cuts ZIP+4 codes to their ZIP code, if the `known` codes are no longer than that."""
    if not matches(known, rf"\d{{1,{ZIP_DIGITS}}}").all():
        return codes
    # Eight digits may be a ZIP+4 that lost a zero, or another kind of code. Only nine beside them settle it.
    shortest = ZIP4_DIGITS - 2 * matches(codes, r"\d{5}[- ]?\d{4}").any()
    run_together = matches(codes, rf"\d{{{shortest},{ZIP4_DIGITS}}}")
    return codes.mask(run_together, codes.str[:-4]).str.replace(r"^(\d{3,5})[- ](\d{4})?$", r"\1", regex=True)


def _why_none_match(codes: pd.Series, known: pd.Series) -> str:
    if codes.empty:
        return "That column is empty in every row."
    ours, theirs = (side.value_counts().sort_index().idxmax() for side in (codes, known))
    examples = f"The data has codes such as {quote(ours)}, and the area table such as {quote(theirs)}"
    if any(matches(side, r"\d[.,]\d+[eE]\+?\d+").any() for side in (codes, known)):
        return f"{examples}. A spreadsheet has rounded them as numbers: export them again, as text."
    if len(ours) != len(theirs):
        return f"{examples}. They differ in length, so one side has a prefix or another kind of area. Make them alike."
    return f"{examples}. Check that the table covers these places, and that `key` names its codes."
