"""Which inputs measure race, colour, national origin, sex, age or disability: the traits of 45 CFR 92.210."""

import pandas as pd

from generator.audits.common.context import Audit, AuditContext
from generator.core.columns import Label
from generator.core.tables import ModelRow
from generator.io.names import AGE_WORD, says
from generator.study.schema import Study

_NAMES = {
    "race": r"race\w*|racial|ridreth\d?|\w*ethnic\w*|ethgrp|hispanic|latin[oax]|african|caucasian|asian|indigenous|"
    r"aboriginal|american indian|pacific islander|(black|white)(?! (blood|cells?|count|matter|coat|stools?|box|lung))",
    "colour": r"skin (colou?r|tone|type)|fitzpatrick|complexion|pigmentation",
    "national origin": r"national origin|nationality|citizen\w*|(country|place) of (birth|origin)|foreign born|"
    r"birth ?(country|place)|immigra\w+|migrant|refugee|ancestry|\w*ethnic\w*|hispanic|latin[oax]|language|"
    "interpreter|english|lep",
    "sex": r"sex|gender|(is)?(fe)?male|wom[ae]n|riagendr|transgender|sexual orientation|pregnan\w+",
    "age": rf"{AGE_WORD}|aged|dob|(date|year) of birth|birth ?(date|year)|yob|elderly",
    "disability": r"disab\w+|handicap\w*|wheelchair|blind(ness)?|deaf(ness)?|adls?|iadls?|ssdi|"
    r"(hearing|visual|vision|cognitive|mobility|intellectual) (impair\w+|loss)",
}
# A name may end in digits, as `age65` and `race2` do.
PATTERNS = {trait: rf"\b({names})\d*\b" for trait, names in _NAMES.items()}


class ProtectedInput(ModelRow, table="protected_inputs", public=True):
    """The inputs that measure a protected trait."""

    feature: Label[str]
    trait: Label[str]
    basis: Label[str]  # "declared" in the study, or known by "name"


def traits_of(column: str, study: Study) -> list[str]:
    """Returns the traits that a column measures, as the study declares them or else as its name and label suggest."""
    declared = study.column(column).traits
    if declared is not None:
        return [trait for trait in PATTERNS if trait in declared]
    # A tick box measures what its attribute does.
    names = (column, study.column_label(column), *(name for name, own in study.groups.items() if column in own.boxes))
    return [trait for trait, pattern in PATTERNS.items() if any(says(pattern, name) for name in names)]


def run(context: AuditContext) -> list[pd.DataFrame]:
    study, rows = context.study, []
    for name, model in context.models.items():
        for feature in model.inputs:
            basis = "name" if study.column(feature.name).traits is None else "declared"
            for trait in traits_of(feature.name, study):
                rows.append(ProtectedInput(model=name, feature=feature.name, trait=trait, basis=basis))
    return [ProtectedInput.frame(rows)]


AUDIT = Audit("Listing inputs that measure protected traits", (ProtectedInput,), run)
