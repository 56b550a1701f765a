"""A sceptical reader with an integer-programming solver, and every number in the public edition."""

from itertools import product

import numpy as np
import pandas as pd
from scipy.optimize import Bounds, LinearConstraint, milp

import generator
from tests.cohorts import study
from tests.disclosure.public import PublicTables

CORNERS = {"true_positives": (1, 1), "false_positives": (0, 1), "false_negatives": (1, 0), "true_negatives": (0, 0)}


def public_tables(table, *names, model=None, data=None, **sections):
    settings = study(model, data={"sensitivity": "confidential", **(data or {})}, **sections)
    gate = PublicTables(generator.audit(settings, data=table).tables)
    return {name: gate.public(name) for name in names}


class Solver:
    """The unknowns are the counts in every combination of the `levels`. The solver even knows the exact total."""

    def __init__(self, total, **levels):
        self.atoms = pd.DataFrame(product(*levels.values()), columns=list(levels))
        self.constraints = [(np.ones(len(self.atoms)), total, total)]

    def cell(self, row):
        chosen = pd.Series(True, index=self.atoms.index)
        for attribute, group in zip(row.attribute.split(" × "), row.group.split(" × "), strict=True):
            chosen &= attribute == "all" or self.atoms[attribute] == group
        return chosen

    def learn(self, chosen, rounded, hidden_is_small=False):
        if pd.notna(rounded):
            self.constraints.append((chosen.to_numpy(float), max(rounded - 4, 13), rounded + 4))
        elif hidden_is_small:
            self.constraints.append((chosen.to_numpy(float), 0, 12))

    def learn_rate(self, among, hit, rate, about):
        """Finds the rounded counts that a rate came from. Had it come from exact ones, there would be none."""
        if pd.notna(rate):
            wholes = about + np.arange(-15, 16, 5)
            fits = [(5 * round(rate * n / 5), n) for n in wholes if abs(5 * round(rate * n / 5) / n - rate) < 6e-5]
            assert fits
            if len(fits) == 1:
                self.learn(among & hit, fits[0][0])
                self.learn(among & ~hit, fits[0][1] - fits[0][0])

    def bounds(self, chosen):
        rows, low, high = map(np.array, zip(*self.constraints, strict=True))
        rules = {"constraints": LinearConstraint(rows, low, high), "bounds": Bounds(0, np.inf), "integrality": 1}
        return tuple(round(sign * milp(sign * chosen.to_numpy(float), **rules).fun) for sign in (1, -1))

    def widths(self, truth, cells):
        """How wide a range is left for each of these cells that holds 1 to 10 of the rows in `truth`."""
        found = []
        for cell in cells:
            if 1 <= (count := truth.eval(cell).sum()) <= 10:
                low, high = self.bounds(self.atoms.eval(cell))
                assert low <= count <= high
                found.append(high - low)
        return found


class Reader(Solver):
    """The unknowns are the counts by race, sex, outcome and band of score."""

    def __init__(self, tables, races, sexes, total, threshold, points=()):
        cuts = sorted({*tables["thresholds"].threshold, threshold, *points})
        super().__init__(total, race=races, sex=sexes, event=(0, 1), floor=[0, *cuts])
        self.atoms["flagged"] = (self.atoms.floor >= threshold).astype(int)
        event, flagged = self.atoms.event == 1, self.atoms.flagged == 1
        for row in tables["confusion"].itertuples():
            for name, (is_event, is_flagged) in CORNERS.items():
                self.learn(self.cell(row) & (event == is_event) & (flagged == is_flagged), getattr(row, name))
        for row in tables["metrics"].itertuples():
            if row.metric == "prevalence":
                self.learn(self.cell(row), row.n, hidden_is_small=True)
                self.learn(self.cell(row) & event, row.events)
            if row.metric in ("specificity", "false_positive_rate"):
                hit = flagged == (row.metric == "false_positive_rate")
                self.learn_rate(self.cell(row) & ~event, hit, row.estimate, row.n - row.events)
            if row.metric in ("prevalence", "flag_rate"):
                self.learn_rate(self.cell(row), event if row.metric == "prevalence" else flagged, row.estimate, row.n)
        for row in tables["answers"].itertuples() if "answers" in tables else ():
            self.learn(self.cell(row), row.n)
            self.learn_rate(self.cell(row), event, row.observed, row.n)
        for row in tables["thresholds"].itertuples():
            above = self.atoms.floor >= row.threshold
            self.learn(self.cell(row) & above & event, row.true_positives)
            self.learn(self.cell(row) & above & ~event, row.false_positives)
            self.learn_rate(self.cell(row) & event, above, row.sensitivity, row.events)
            self.learn_rate(self.cell(row) & ~event, above, row.false_positive_rate, row.n - row.events)


def fewest_who_left(before, after, chosen):
    """How many of the patients who left between two releases can be proved to have been among the chosen."""
    assert before.atoms.equals(after.atoms)
    # The unknowns are the counts that stayed, and then those that left.
    learnt = [(np.r_[row, row], low, high) for row, low, high in before.constraints]
    learnt += [(np.r_[row, 0 * row], low, high) for row, low, high in after.constraints]
    rows, low, high = map(np.array, zip(*learnt, strict=True))
    rules = {"constraints": LinearConstraint(rows, low, high), "bounds": Bounds(0, np.inf), "integrality": 1}
    return round(milp(np.r_[np.zeros(len(chosen)), chosen.to_numpy(float)], **rules).fun)


def cells_behind_the_moves(before, after):
    """Taking every count that moved for one that changed: the cells to which one patient who left could belong."""
    then, now = ({row.tobytes(): high for row, low, high in side.constraints if low >= 13} for side in (before, after))
    moved = [np.frombuffer(row) == 1 for row in then.keys() & now.keys() if then[row] != now[row]]
    return set(before.atoms.loc[np.all(moved, axis=0), ["race", "sex", "event"]].itertuples(index=False, name=None))
