"""Seismometer's figures by encounter, overall and for each cohort, with no plots: CONFIG THRESHOLD"""

import json
import sys

import seismometer
from seismometer.data import pandas_helpers
from seismometer.data.binary_performance import generate_analytics_data
from seismometer.data.filter import FilterRule
from seismometer.data.performance import calculate_bin_stats, calculate_eval_ci
from seismometer.seismogram import Seismogram

from benchmarks.timing import timed

config, threshold = sys.argv[1], float(sys.argv[2])
loading, _ = timed(lambda: seismometer.run_startup(config_path=config))
gram = Seismogram()
cohorts = [{}] + [{name: (value,)} for name, values in gram.available_cohort_groups.items() for value in values]


def analytics_tables() -> list[dict[str, float]]:
    """What its analytics table computes when each cohort is chosen in turn."""
    asked = ([gram.output], [gram.target], "Threshold", [threshold])
    tables = [generate_analytics_data(*asked, cohort_dict=cohort, per_context=True) for cohort in cohorts]
    return [table.select_dtypes("number").iloc[0].astype(float).to_dict() for table in tables]


def reduced_once() -> list[float]:
    """The AUROCs that its ROC plot gives. Its pages reduce the scores again for each cohort, and this does not."""
    rows = pandas_helpers.event_score(gram.dataframe, gram.entity_keys, gram.output, gram.predict_time, gram.target)
    areas = []
    for cohort in cohorts:
        own = FilterRule.from_cohort_dictionary(cohort).filter(rows)
        truth, scores = own[gram.target], own[gram.output]
        intervals = calculate_eval_ci(calculate_bin_stats(truth, scores), truth, scores, force_percentages=True)
        areas.append(float(intervals["roc"]["interval"].value))
    return areas


(tabling, tables), (reducing, areas) = timed(analytics_tables), timed(reduced_once)
print(json.dumps({"load": loading.cpu, "tables": tabling.cpu, "once": reducing.cpu, "rows": tables, "areas": areas}))
