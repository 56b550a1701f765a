"""The figures by encounter that Epic's seismometer also gives, from the same two Parquet files, in CPU seconds.

Our study is the one that `clinaudit init` makes of its configuration. Its AUROC for every cohort must equal ours.
"""

import argparse
import compileall
import json
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from benchmarks.peers import ROOT, run_peer
from benchmarks.timing import clinaudit, run

THRESHOLD = 0.3
COHORTS = {"sex": ["Female", "Male"], "race": ["Asian", "Black", "Other", "White"], "unit": ["Medical", "Surgical"]}
USAGE = {
    "entity_id": "patient",
    "context_id": "stay",
    "primary_output": "score",
    "primary_target": "Sepsis",
    "predict_time": "ScoreTime",
    "cohorts": [
        *({"source": name} for name in COHORTS),
        {"source": "age", "display_name": "Age", "splits": [45, 65, 80]},
    ],
    "events": [{"source": "Sepsis", "usage": "target"}],
}
PLACES = {"usage_config": "usage.yml", "prediction_definition": "dictionary.yml", "event_definition": "dictionary.yml"}
OURS = """
import json, sys, time
import generator.api
imported = time.process_time()
table = generator.audit(sys.argv[1]).tables["metrics"]
print(json.dumps({"work": time.process_time() - imported, "rows": json.loads(table.to_json(orient="records"))}))
"""


def write_project(folder: Path, stays: int, hours: int) -> None:
    """Writes hourly scores that rise before sepsis, in order of time as a log has them, with seismometer's files."""
    random = np.random.default_rng(0)
    stay, hour = np.repeat(np.arange(stays), hours), np.tile(np.arange(hours), stays)
    admitted = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 365 * 24, stays), "h")
    onset = np.where(random.random(stays) < 0.06, random.integers(6, hours, stays) + 0.5, np.inf)
    risk = random.normal(-3.5, 0.7, stays)[stay] + 2.5 * np.exp(-np.abs(onset[stay] - hour) / 24)
    described = {name: random.choice(values, stays) for name, values in COHORTS.items()}
    ids = {"patient": [f"P{n}" for n in range(stays)], "stay": [f"S{n}" for n in range(stays)]}
    encounters = pd.DataFrame(ids | described | {"age": random.integers(18, 90, stays)})
    scores = encounters.iloc[stay].assign(
        ScoreTime=admitted[stay] + pd.to_timedelta(hour, "h"),
        score=(1 / (1 + np.exp(-risk - random.normal(0, 0.4, len(stay))))).round(4),
    )
    scores.sort_values("ScoreTime").to_parquet(folder / "scores.parquet", index=False)
    cases = np.isfinite(onset)
    times = admitted[cases] + pd.to_timedelta(onset[cases], "h")
    events = encounters.loc[cases, list(ids)].assign(Type="Sepsis", EventTime=times, Value=1.0)
    events.to_parquet(folder / "events.parquet", index=False)
    places = PLACES | {"data_dir": str(folder), "info_dir": str(folder / "out")}
    (folder / "config.yml").write_text(yaml.safe_dump({"other_info": places}))
    (folder / "usage.yml").write_text(yaml.safe_dump({"data_usage": USAGE}))
    (folder / "metadata.json").write_text(json.dumps({"thresholds": [THRESHOLD]}))


def compare(folder: Path) -> None:
    with chdir(folder):
        clinaudit("init", "config.yml")
    cost, output = run([sys.executable, "-c", OURS, folder / "audit.toml"])
    ours = json.loads(output)
    whole, theirs = run_peer("seismometer_figures", folder / "config.yml", THRESHOLD, pins="peers-seismometer")
    rows = pd.DataFrame([row for row in ours["rows"] if row["attribute"] in ("all", "age", *COHORTS)])
    estimates = rows.groupby("metric")["estimate"].agg(sorted)
    np.testing.assert_allclose(estimates["auroc"], sorted(theirs["areas"]), atol=1e-5)
    for metric, name in {"sensitivity": "Sensitivity", "ppv": "PPV", "flag_rate": "Flag\N{NO-BREAK SPACE}Rate"}.items():
        np.testing.assert_allclose(
            estimates[metric], sorted(row[f"{THRESHOLD}_{name}"] for row in theirs["rows"]), atol=1e-4
        )
    start_up = whole.cpu - theirs["load"] - theirs["tables"] - theirs["once"]
    print(f"{'':44}{'work':>8}{'ratio':>8}{'started':>9}{'ratio':>8}")
    print(f"{f'clinaudit, {cost.peak_mb:,.0f} MB':44}{ours['work']:8.2f}{'':8}{cost.cpu:9.2f}")
    for label, part in {
        f"seismometer's tables, {whole.peak_mb:,.0f} MB": "tables",
        "the same, reducing once": "once",
    }.items():
        work = theirs["load"] + theirs[part]
        print(
            f"{label:44}{work:8.2f}{work / ours['work']:8.1f}{work + start_up:9.2f}{(work + start_up) / cost.cpu:8.1f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stays", type=int, default=30_000)
    parser.add_argument("--hours", type=int, default=100, help="the number of scores in each stay")
    options = parser.parse_args()
    compileall.compile_dir(ROOT / "generator", quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        write_project(Path(folder), options.stays, options.hours)
        print(f"{options.stays * options.hours:,} scores in {options.stays:,} encounters, in CPU seconds")
        compare(Path(folder))


if __name__ == "__main__":
    main()
