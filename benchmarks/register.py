"""How long does `combine` take for 25 models by 8 quarters, and how often does it say that one got worse?

python -m benchmarks.register [ROUNDS]
"""

import shutil
import sys
import tempfile
import time
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import generator
from generator.audits.cohort_summary import GroupSize, ModelFacts
from generator.audits.performance import MetricRow
from generator.disclosure import excerpt
from generator.manifest import Manifest
from generator.manifest.built_site import BuiltSite, read_site, table_path
from generator.pages.downloads import to_csv
from generator.pages.site import File
from generator.publish.writing import write_site
from generator.register.audits import OpenedAudit
from generator.register.histories import Schedule, histories_of
from tests.cohorts import patients, study

MODELS, QUARTERS, PATIENTS = 25, 8, 4000
CONFIDENTIAL = {"sensitivity": "confidential"}


def timing(folder: Path) -> None:
    """One model's public edition is built for each quarter, and copied under the other models' names."""
    sites = []
    for quarter in pd.period_range("2024Q1", periods=QUARTERS, freq="Q"):
        table = patients(PATIENTS, quarter.ordinal).assign(day=quarter.start_time)
        settings = study(data=CONFIDENTIAL | {"time": "day"}, policy={"min_auroc": 0.7}, organisation="Northside")
        generator.audit(settings, data=table, jobs=1).write(folder / "built")
        built = read_site(folder / "built", wanted=lambda name: True)
        record = built.verified_manifest().provenance
        for name in (f"m{number}" for number in range(MODELS)):
            files = [
                File(path, text.replace(b'\n"m",', f'\n"{name}",'.encode())) for path, text in built.contents.items()
            ]
            sites.append(folder / f"{name}-{quarter}")
            sites[-1].mkdir()
            own = replace(record, models={name: record.models["m"]}, published_sha256=sites[-1].name)
            write_site("public", own, files, sites[-1])
    wall, cpu = time.perf_counter(), time.process_time()
    result = generator.combine(sites, folder / "register")
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    sizes = [path.stat().st_size for path in result.folder.rglob("*") if path.is_file()]
    print(f"{len(sites)} audits: {wall:.1f} s, {cpu:.1f} s of CPU, {len(sizes):,} files, {sum(sizes) / 1e6:.0f} MB")
    for path in [*sites, result.folder]:
        shutil.rmtree(path)


def unwritten(seed: int, noise: float = 0) -> OpenedAudit:
    """Returns as much of a public edition as the comparison reads."""
    table = patients(PATIENTS, seed)
    table["score"] = expit(logit(table.score) + np.random.default_rng([seed, 2]).normal(0, noise, PATIENTS))
    context = generator.audit(study(data=CONFIDENTIAL), data=table, jobs=1)._context
    edition = excerpt(context, (MetricRow, GroupSize, ModelFacts))
    manifest = Manifest("public", edition.provenance, {})
    contents = {table_path(name): to_csv(rows) for name, rows in edition.tables.items()}
    return OpenedAudit(BuiltSite(Path(), manifest, str(seed), [], contents, []), manifest, "")


def error_rates(rounds: int) -> None:
    """Each register has 25 histories, drawn from 150 sound audits, and in the first of them the model gets noisier."""
    random, sound = np.random.default_rng(0), [unwritten(seed) for seed in range(150)]
    alarms = found = 0
    for number in range(rounds):
        drawn = [sound[place] for place in random.permutation(len(sound))[: 3 * MODELS]]
        drawn[2] = unwritten(1000 + number, noise=1)
        audits = [replace(audit, organisation=str(place // 3)) for place, audit in enumerate(drawn)]
        worse = {own.organisation for own in histories_of(audits, Schedule(3, date.today())) if own.worse}
        alarms, found = alarms + bool(worse - {"0"}), found + ("0" in worse)
    aurocs = [audit.rows(MetricRow, metric="auroc", group="all")[0].estimate for audit in drawn[1:3]]
    print(f"Of {rounds} registers, {alarms} had a false alarm, and {found} found the fall in AUROC, such as {aurocs}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        timing(Path(scratch))
    error_rates(int(sys.argv[1]) if len(sys.argv) > 1 else 40)
