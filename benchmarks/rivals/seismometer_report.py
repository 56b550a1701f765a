"""The sections of seismometer's notebook on cohorts and performance, saved as HTML: TABLE FOLDER [areas]

It runs without Jupyter, which spares it that start-up. Its AUROCs are only drawn, so `areas` asks for them instead.
"""

import json
import sys
from pathlib import Path

import pandas as pd
import seismometer
from seismometer.data.binary_performance import generate_analytics_data
from seismometer.data.performance import BinaryClassifierMetricGenerator
from seismometer.seismogram import Seismogram
from seismometer.table.fairness import binary_metrics_fairness_table

from benchmarks.rivals.common import ATTRIBUTES, prepared

RATES = ["Sensitivity", "Specificity", "PPV"]
USAGE = {
    "entity_id": "id",
    "primary_output": "risk",
    "primary_target": "Readmitted",
    "predict_time": "Time",
    "cohorts": [{"source": name} for name in ATTRIBUTES],
    "events": [{"source": "Readmitted", "usage": "target"}],
}

table, cut = prepared(sys.argv[1])
folder, scored = Path(sys.argv[2]), pd.Timestamp("2024-01-01")
places = {"usage_config": "usage.yml", "data_dir": str(folder), "info_dir": str(folder)}
# JSON is YAML. With no `otel_export` here, it exports no telemetry.
(folder / "config.yml").write_text(json.dumps({"other_info": places}))
(folder / "usage.yml").write_text(json.dumps({"data_usage": USAGE}))
(folder / "metadata.json").write_text(json.dumps({"modelname": "Readmission", "thresholds": [cut]}))
table = table.reset_index(names="id")
events = table.loc[table["readmitted"] == 1, ["id"]].assign(
    Type="Readmitted", Time=scored + pd.Timedelta(days=1), Value=1
)
seismometer.run_startup(
    config_path=folder,
    predictions_frame=table.drop(columns="readmitted").assign(Time=scored),
    events_frame=events,
    definitions={"predictions": [], "events": []},
)
gram = Seismogram()
cohorts = {name: tuple(groups) for name, groups in gram.available_cohort_groups.items()}
asked = (gram.target, gram.output)


def area(name: str, group: str) -> float:
    found = generate_analytics_data([gram.output], [gram.target], "Threshold", [cut], cohort_dict={name: (group,)})
    return float(found["AUROC"].iloc[0])


if sys.argv[3:]:
    print(json.dumps({f"{name}:{group}": area(name, group) for name in cohorts for group in cohorts[name]}))
else:
    sections = [
        seismometer.show_cohort_summaries(by_target=True),
        seismometer.plot_model_evaluation({}, *asked, [cut]),
        binary_metrics_fairness_table(BinaryClassifierMetricGenerator(), RATES, cohorts, 0.25, *asked, cut),
        *(seismometer.plot_cohort_evaluation(name, list(groups), *asked, [cut]) for name, groups in cohorts.items()),
    ]
    (folder / "seismometer.html").write_text("".join(getattr(each, "value", None) or each.data for each in sections))
    print(json.dumps({}))
