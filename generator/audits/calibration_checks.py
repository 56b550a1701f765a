"""A model can be equally wrong for everyone, so observed-to-expected is also tested against 1."""

import numpy as np
import pandas as pd

from generator.audits.common.subgroups import Block, Partition
from generator.stats.gaps import calibration_test
from generator.stats.measures import Measures
from generator.stats.significance import holm
from generator.stats.verdicts import ALPHA, INCONCLUSIVE
from generator.study.schema import Materiality


def checks(model: str, partition: Partition, measures: Measures) -> Block:
    return partition.block(
        model,
        n=measures.cells.rows(),
        observed=measures.prevalence.value,
        predicted=measures["mean_risk"].value,
        **measures["observed_to_expected"].columns("observed_to_expected"),
        p=calibration_test(measures),
    )


def judge(table: Block, materiality: Materiality) -> pd.DataFrame:
    p_adjusted, ratio = holm(table["p"]), table["observed_to_expected"]
    lowest, highest = 1 / materiality.ratio, materiality.ratio
    cases = {
        "risk_too_low": (p_adjusted < ALPHA) & (ratio >= highest),
        "risk_too_high": (p_adjusted < ALPHA) & (ratio <= lowest),
        "no_material_error": ~np.isnan(p_adjusted) & (table["low"] > lowest) & (table["high"] < highest),
    }
    verdict = np.select(list(cases.values()), list(cases), INCONCLUSIVE)
    return pd.DataFrame(table | {"p_adjusted": p_adjusted, "verdict": verdict}).drop(columns="p")
