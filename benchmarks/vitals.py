"""The sources of vital signs: accuracy over ten splits, the charting audit against a planted truth, and full size.

Usage: python -m benchmarks.vitals splits PHYSIONET_FOLDER | planted [COHORTS] | size PHYSIONET_FOLDER

On an AMD EPYC core, `size` reads PhysioNet's 12,000 stays in 6 CPU seconds and 0.9 GB, and 6.3 million simulated
readings of 100,000 stays in 8 s and 1.6 GB.

`planted` audits XGBoost on 20 cohorts of 6,000 patients for each line, and counts those that show each result:

    The ill are     One ward then   Scores   A large   Harm in the   Harm in     "Yes"   Any
    observed more   observes less   fall     fall      sparse band   that ward           headline
    yes             yes             20       20        0             20          20      20
    yes             no              20       20        0             0           0       20
    no              yes             2        0         2             2           1       2
    no              no              5        1         0             0           0       1
"""

import io
import sys
import tarfile
import tempfile
import tomllib
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd

import generator
from benchmarks import timing, wards

EXAMPLE = Path(__file__).parents[1] / "data" / "physionet2012.toml"
READ = (
    "import sys; from generator.cohort.assembly import assemble_cohort; from generator.study.loading import load_study;"
    "cohort = assemble_cohort(load_study(sys.argv[1])); print(f'{len(cohort):,} rows, {len(cohort.readings):,} kept')"
)


def splits(folder: str) -> None:
    study: dict[str, Any] = tomllib.loads(EXAMPLE.read_text("utf-8"))
    study["data"]["path"], found = folder, {}
    del study["site"]
    for seed in range(10):
        overall = generator.audit(study | {"seed": seed}, jobs=1).tables["metrics"].query("attribute == 'all'")
        figures = overall.set_index(["metric", "model"])["estimate"]
        found[seed] = figures[["auroc", "observed_to_expected"]].dropna()
    table = pd.DataFrame(found)
    print(table.agg(["mean", "min", "max"], axis=1).assign(example=table[0]).round(3))


def planted(cohorts: str = "20") -> None:
    for scenario in wards.SCENARIOS:
        verdicts: Counter[str] = Counter()
        for seed in range(1000, 1000 + int(cohorts)):
            with tempfile.TemporaryDirectory() as folder:
                tables = generator.audit(wards.write(Path(folder), 6_000, seed, scenario, "parquet"), jobs=1).tables
            thinning = tables["thinned_charts"]["verdict"][0]
            falls, large = thinning in ("shown", "large"), thinning == "large"
            band, setting = (
                (tables[name]["verdict"] == "shown").any() for name in ("sparse_charts", "sparsest_setting")
            )
            yes = falls and (band or setting)
            found = {"fall": falls, "large": large, "band": band, "setting": setting, "yes": yes}
            found["headline"] = yes or large or band
            verdicts.update({name: int(shown) for name, shown in found.items()})
        print(f"{scenario}: {dict(sorted(verdicts.items()))}", flush=True)


def size(folder: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        _three_sets(Path(folder), scratch / "downloads" / "physionet2012")
        wards.write(scratch / "downloads" / "wards", 100_000)
        print(f"{(scratch / 'downloads/wards/readings.csv').read_bytes().count(b'W'):,} readings in the long table")
        for study in (EXAMPLE, wards.STUDY):
            (scratch / study.name).write_bytes(study.read_bytes())
            print(study.name, *timing.run([sys.executable, "-c", READ, scratch / study.name]))


def _three_sets(source: Path, target: Path) -> None:
    """Set a three times over, under new ids: the size of the whole challenge."""
    target.mkdir(parents=True)
    outcomes = pd.read_csv(source / "Outcomes-a.txt")
    for copy, name in enumerate("abc"):
        outcomes.assign(RecordID=outcomes["RecordID"] + copy * 100_000).to_csv(
            target / f"Outcomes-{name}.txt", index=False
        )
        with tarfile.open(source / "set-a.tar.gz") as old, tarfile.open(target / f"set-{name}.tar.gz", "w:gz") as new:
            for member in old:
                if member.isfile() and (file := old.extractfile(member)):
                    content = io.BytesIO(file.read())
                    member.name = f"set-{name}/{int(Path(member.name).stem) + copy * 100_000}.txt"
                    new.addfile(member, content)


if __name__ == "__main__":
    {"splits": splits, "planted": planted, "size": size}[sys.argv[1]](*sys.argv[2:])
