"""The labels that Stata, SAS and SPSS files give to their columns and codes."""

from collections import Counter
from collections.abc import Mapping

import pandas as pd

from generator.io.columns import locate
from generator.io.files import open_data
from generator.io.typed_files import TypedFile, first_bytes, statistical_reader
from generator.problems import quote
from generator.sources.catalogue import TABLE
from generator.study.column_uses import column_uses
from generator.study.data_settings import Group
from generator.study.schema import Study
from generator.values import NO, YES, is_among, value_key


def restore_codes(cells: pd.DataFrame, codes: Mapping[str, pd.Series], study: Study, notes: list[str]) -> None:
    """Puts back the codes of a column that the study calls a number, or of an outcome that it defines by them."""
    for name, own in codes.items():
        outcomes = [outcome for key, outcome in study.outcomes.items() if study.outcome_column(key) == name]
        positive = [value for outcome in outcomes for value in outcome.positive or ()]
        by_code = is_among(own, positive).any() and not is_among(cells[name], positive).any()
        # Labels that say yes and no outrank the codes, which may run the other way.
        is_indicator = set(own.dropna().unique()) == {0, 1} and not is_among(cells[name], (*YES, *NO)).any()
        if outcomes and not positive and is_indicator:
            notes.append(f"In {quote(name)}, 1 is the outcome. Its label is {quote(cells[name][own == 1].iloc[0])}.")
            by_code = True
        if by_code or study.column(name).kind == "number":
            cells[name] = own.astype(object).mask(is_among(cells[name], study.data.missing), cells[name])


def by_label(group: Group, codes: pd.Series, column: pd.Series) -> Group:
    """The group's settings, with each code that they name replaced by what the column holds for it."""
    firsts = codes.loc[column.dropna().index].drop_duplicates()
    held = set(map(value_key, column[firsts.index]))
    labels = {value_key(code): column[row] for row, code in firsts.items() if value_key(code) not in held}
    renamed = {labels.get(value_key(value), value): label for value, label in group.labels.items()}
    return group.model_copy(
        update={"labels": renamed, "reference": labels.get(value_key(group.reference), group.reference)}
    )


def with_variable_labels(study: Study) -> Study:
    """The study with the file's label for each column that it uses and does not label itself."""
    path = study.data.path
    if study.data.source != TABLE or not (path and path.is_file() and statistical_reader(first_bytes(path))):
        return study
    source = open_data(study.data)
    assert isinstance(source, TypedFile)
    places = locate((use.column for use in column_uses(study.model_dump())), source.header)
    labels = {name: source.variable_labels.get(source.header[at[0]]) for name, at in places.items() if at}
    # A label that two columns share would not tell them apart.
    shared = Counter(labels.values())
    described = {
        name: study.column(name).model_copy(update={"label": label})
        for name, label in labels.items()
        if label and shared[label] == 1 and not study.column(name).label
    }
    return study.model_copy(update={"columns": study.columns | described})
