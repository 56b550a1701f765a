"""Rules for the tables that describe the cohort and the models."""

import numpy as np
import pandas as pd

from generator.audits.census import fates
from generator.audits.limitations import UNSCORED
from generator.core.tables import EVERYONE, NOT_SHOWN, left_join, stack
from generator.disclosure.gate import Gate, all_large
from generator.models.model import Model
from generator.stats import rounding
from generator.stats.grouped_rows import GroupedRows


def groups(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    """Groups that may not be named are counted together, so that the sizes still add up."""
    return stack([frame for model in gate.context.models.values() for frame in _groups(gate, model)])


def _groups(gate: Gate, model: Model) -> list[pd.DataFrame]:
    cohort = gate.context.cohort
    divisions = [(EVERYONE, [EVERYONE], np.zeros(len(cohort), dtype=int), 0)]
    for name, attribute in cohort.attributes.items():
        labels = [group if (name, group) in gate.nameable else NOT_SHOWN for group in attribute.groups]
        kept = sorted(dict.fromkeys(labels), key=lambda label: label == NOT_SHOWN)
        places = np.array([kept.index(label) for label in labels])
        divisions.append((name, kept, places[attribute.codes], places[attribute.reference]))
    frames = []
    for name, labels, codes, reference in divisions:
        cells = GroupedRows(codes, len(labels), cohort.weights, cohort.people)
        people = {f"{fate}_people": cells.persons(rows) for fate, rows in fates(model).items()}
        heads = gate.borderline(
            pd.DataFrame({"attribute": name, "group": labels, "n_people": cells.persons(), **people})
        )
        shown = all_large(heads, "n")
        share = gate.round.count(cells.total() / cohort.weights.mean(), shown) / max(gate.round.count(len(cohort)), 1)
        columns = {
            "is_reference": np.arange(len(labels)) == reference,
            "n": gate.round.count(cells.rows(), shown),
            "people": gate.round.count(cells.persons(), shown),
            "share": share.round(4),
            **{
                fate: np.where(_possible(model, fate), gate.round.count(cells.rows(rows), all_large(heads, fate)), 0)
                for fate, rows in fates(model).items()
            },
        }
        frames.append(pd.DataFrame({"model": model.name, "attribute": name, "group": labels, **columns}))
    return frames


def _possible(model: Model, fate: str) -> bool:
    """A count that is 0 by the study's design says nothing about anyone."""
    return not (fate == "trained" and model.cohort.held_out.all()) and not (fate == "no_score" and model.learner)


def row_counts(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    overall = gate.public("groups").query(f"attribute == {EVERYONE!r}").set_index("model")
    counts = gate.round.count(table["n"], rounding.passes_suppression(table["n"]))
    for place, row in enumerate(table.itertuples()):
        if row.step in overall:
            counts[place] = overall.loc[row.model, row.step]
        elif row.step == "excluded" and not gate.context.study.data.exclude and row.n == 0:
            counts[place] = 0
    return table[["model", "step"]].assign(n=counts)


def models(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    """The cut of a top share is one patient's score."""
    heads = gate.everyone(table)
    cut = rounding.significant_figures(table["threshold"], shown=all_large(heads, "flagged", "unflagged"))
    kept = table[["model", "outcome", "method", "trained_here", "probabilities", "flag_top"]]
    return kept.assign(threshold=np.where(table["flag_top"].isna(), table["threshold"], cut))


def importance(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    shown = all_large(gate.everyone(table), "n")
    sizes = {name: rounding.significant_figures(table[name].round(3)) for name in ("importance", "low", "high")}
    return table[["model", "feature", "unit", "method"]].assign(**sizes)[shown]


def onnx_checks(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    return table[["model"]].assign(largest_difference=np.ceil(table["largest_difference"] * 1e6) / 1e6)


def cautions(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    return table[["model", "kind", "feature"]]


def limitations(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    """That some patients have no score is said only beside their number: it would tell a hidden 1 from a hidden 0."""
    unscored = left_join(table.assign(attribute=EVERYONE, group=EVERYONE), gate.public("groups"))["no_score"]
    return table.loc[(table["feature"] != UNSCORED) | unscored.notna(), ["model", "feature", "reason", "setting"]]
