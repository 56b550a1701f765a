"""CPU seconds and peak memory to turn records of the full public data sets' size into a cohort.

    python -m benchmarks.sources FOLDER [mimic-iv] [synthea] [glucose]

FOLDER holds the small public files (mimic4_demo, synthea and azt1d). They are copied, with new ids, up to full size.

On an AMD EPYC core, 546,150 admissions take 20 s and 2.2 GB, 100,016 Synthea patients 22 s and 4.0 GB, and 29.6 million
glucose readings 61 s and 2.8 GB.
"""

import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from generator.sources.tables import Tables
from generator.study.data_settings import Data

# MIMIC-IV 3.1 has about 546,000 admissions and 6.4 million diagnoses. The demo's stays have more diagnoses each.
ADMISSIONS = 546_000
SYNTHEA_PATIENTS = 100_000
GLUCOSE_PATIENTS = 2_500
MARK = "@@@@"


def enlarge(original: Path, copy: Path, ids: Iterable[str], times: int) -> int:
    """Writes the table `times` over, each time with another prefix on its ids, and gives its rows."""
    table = pd.read_csv(original, dtype="str", keep_default_na=False)
    header, _, rows = table.assign(**{name: MARK + table[name] for name in ids}).to_csv(index=False).partition("\n")
    with gzip.open(copy, "wt", compresslevel=1) if copy.suffix == ".gz" else copy.open("w") as file:
        file.write(header + "\n")
        for number in range(times):
            file.write(rows.replace(MARK, str(1000 + number)))
    return times * len(table)


def mimic(small: Path, large: Path) -> dict[str, int]:
    hosp = small / "mimic4_demo/hosp"
    times = -(-ADMISSIONS // len(pd.read_csv(hosp / "admissions.csv.gz")))
    both = ["subject_id", "hadm_id"]
    tables = {"patients": ["subject_id"], "admissions": both, "diagnoses_icd": both}
    return {
        name: enlarge(hosp / f"{name}.csv.gz", large / f"{name}.csv.gz", ids, times) for name, ids in tables.items()
    }


def synthea(small: Path, large: Path) -> dict[str, int]:
    export = small / "synthea"
    times = -(-SYNTHEA_PATIENTS // len(pd.read_csv(export / "patients.csv.gz")))
    tables = {"patients": ["Id"], "encounters": ["PATIENT"], "conditions": ["PATIENT"]}
    return {name: enlarge(export / f"{name}.csv.gz", large / f"{name}.csv", ids, times) for name, ids in tables.items()}


def glucose(small: Path, large: Path) -> dict[str, int]:
    files = [file for file in Tables(Data(path=small / "azt1d")).files() if file.name.startswith("Subject")]
    times, readings = GLUCOSE_PATIENTS // len(files), 0
    for file in files:
        content = file.read_bytes()
        readings += times * (content.count(b"\n") - 1)
        for number in range(times):
            (large / f"{1000 + number}{file.name}").write_bytes(content)
    patients = enlarge(small / "azt1d/metadata.csv", large / "metadata.csv", ["person_id"], times)
    return {"patients": patients, "readings": readings}


def measure(source: str, folder: Path) -> None:
    """In a process of its own, so that the peak is this source's."""
    import resource
    import tomllib

    from generator.cohort.assembly import assemble_cohort
    from generator.resources import DEMO_STUDY
    from generator.study.loading import load_study

    os.chdir(DEMO_STUDY.parent)
    study = tomllib.loads(Path("azt1d.toml" if source == "glucose" else f"{source}.toml").read_text("utf-8"))
    study["data"]["path"] = folder
    if source == "glucose":
        study["glucose"]["patient_from"] = "file"  # the traces are copies
    rows = len(assemble_cohort(load_study(study)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2 ** (30 if sys.platform == "darwin" else 20)
    print(f"  {rows:,} rows, {time.process_time():.0f} CPU seconds, {peak:.1f} GB at the peak", flush=True)


def main(small: str, *sources: str) -> None:
    makers = {"mimic-iv": mimic, "synthea": synthea, "glucose": glucose}
    for source in sources or makers:
        with tempfile.TemporaryDirectory() as large:
            print(source, json.dumps(makers[source](Path(small), Path(large))), flush=True)
            subprocess.run([sys.executable, "-m", "benchmarks.sources", "--measure", source, large], check=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(sys.argv[2], Path(sys.argv[3]))
    elif sys.argv[1:]:
        main(*sys.argv[1:])
    else:
        sys.exit(__doc__)
