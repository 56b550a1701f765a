"""From the refits to advice: whom to recruit, or that balance will not close the gap."""

import numpy as np
import pandas as pd

from generator.audits.training_data.design import Design
from generator.audits.training_data.refits import Refits
from generator.core.decisions import ALPHA
from generator.stats.significance import holm
from generator.stats.training_value import corrects_level, ranks_better, stays_behind
from generator.study.schema import Materiality

EXPERIMENT = ["model", "attribute", "group", "against", "learner"]
RANKING, LEVEL, GAP = "own_data_improves_ranking", "own_data_corrects_level", "behind_under_every_mix"


def claims(design: Design, refits: Refits, limits: Materiality) -> pd.DataFrame:
    curves, rows = [refits.curve(0), refits.curve(1)[::-1]], []
    sizes = design.cells(design.training).rows()
    for side, curve in enumerate(curves):
        found = {
            RANKING: ranks_better(curve),
            LEVEL: corrects_level(curve, limits.points, limits.ratio),
            GAP: stays_behind(curve, curves[1 - side][len(curve) // 2]),
        }
        about = {"patients": design.groups[side], "smaller": side == sizes.argmin()}
        rows += [about | {"claim": name, **vars(claim)} for name, claim in found.items()]
    return pd.DataFrame(rows)


def judged(table: pd.DataFrame) -> pd.DataFrame:
    """Every pair's and learner's claims are adjusted together."""
    adjusted = holm(table["p"].to_numpy(float))
    verdict = np.select([(adjusted < ALPHA) & table["material"], table["ruled_out"]], ["shown", "ruled_out"], "open")
    return table[[*EXPERIMENT, "patients", "smaller", "claim"]].assign(p_adjusted=adjusted, verdict=verdict)


def advice(table: pd.DataFrame) -> pd.DataFrame:
    return table.groupby(EXPERIMENT, sort=False, observed=True).apply(_advise, include_groups=False).reset_index()


def _advise(table: pd.DataFrame) -> pd.Series:
    """Where two groups differ, each does best on its own data. The one to recruit is the smaller, or the one behind."""
    shown = table[table["verdict"] == "shown"]
    behind = next(iter(shown.loc[shown["claim"] == GAP, "patients"]), "")
    # Noise alone can shift a group's level. For a group that stays behind, only better ranking is worth recruiting for.
    helped = shown[np.where(shown["patients"] == behind, shown["claim"] == RANKING, shown["smaller"])]
    recruit = next(iter(helped.sort_values("smaller", ascending=False)["patients"]), "")
    settled = (table.loc[table["smaller"] & (table["claim"] != GAP), "verdict"] == "ruled_out").all()
    kind = "recruit" if recruit else "improve_inputs" if behind else "mix_matters_little" if settled else "inconclusive"
    return pd.Series({"advice": kind, "recruit": recruit, "behind": behind})
