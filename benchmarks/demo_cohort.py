"""How the synthetic cohort compares, over many seeds, with the publications that it follows.

Published, and then our mean (SD) over 30 seeds:

- Share readmitted: 30 to 35%; 33%.
- AUROC for readmission, in ClinicalMirror: 0.732; 0.723 (0.042).
- AUROC for illness burden: 0.75; 0.756 (0.009). For cost: 0.85; 0.848 (0.008).
- Black patients' enrolment under cost, against burden: −5.7 points; −5.2 (1.5), and −0.1 (1.4) with no gap in access.
"""

import tomllib
from pathlib import Path
from typing import Any

import pandas as pd

import generator
from generator.resources import DEMO_STUDY
from generator.sources.access_gap import read_access_gap

SEEDS = range(30)


def demo(seed: int, models: list[str], **data: Any) -> dict[str, Any]:
    study = tomllib.loads(DEMO_STUDY.read_text("utf-8"))
    study["data"] |= {"access_gap": None, **data}
    for area in study["areas"].values():
        area["path"] = DEMO_STUDY.parent / area["path"]
    del study["help"], study["policy"]
    if len(models) == 1:
        del study["label_choice"]
    return study | {"seed": seed, "groups": {"race": {}}, "models": {name: study["models"][name] for name in models}}


def overall(report: generator.Report, metric: str) -> dict[str, float]:
    rows = report.tables["metrics"].query("attribute == 'all' and metric == @metric")
    return {f"{row.model} {metric}": row.estimate for row in rows.itertuples()}


def readmission(seed: int) -> dict[str, float]:
    """At ClinicalMirror's size: 1,000 patients, a fifth held out."""
    report = generator.audit(demo(seed, ["readmission"], size=1000) | {"split": {"holdout": 0.2}})
    return overall(report, "auroc") | overall(report, "prevalence")


def label_choice(seed: int, access_gap: Path | None) -> dict[str, float]:
    report = generator.audit(demo(seed, ["burden", "cost"], access_gap=access_gap))
    gap = report.tables["enrolment"].query("model == 'cost' and group == 'Black'")["gap"].item()
    return overall(report, "auroc") | overall(report, "prevalence") | {"Black enrolment, cost minus burden": gap}


def main() -> None:
    planted = DEMO_STUDY.with_name("access_gap.config.json")
    runs = {
        "Readmission": [readmission(seed) for seed in SEEDS],
        f"Label choice, factor {read_access_gap(planted).factor}": [label_choice(seed, planted) for seed in SEEDS],
        "Label choice, factor 1": [label_choice(seed, None) for seed in SEEDS],
    }
    for title, results in runs.items():
        print(f"\n{title}\n{pd.DataFrame(results).agg(['mean', 'std']).T.round(3)}")


if __name__ == "__main__":
    main()
