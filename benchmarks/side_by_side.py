"""Subgroup measures, a whole report and `check`, each beside its peers on the same table, in CPU seconds.

Every peer's AUROC for every group must equal ours, which shows that it did the work.
"""

import argparse
import compileall
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np

import generator
from benchmarks.peers import ROOT, run_peer
from benchmarks.studies import Shape, write_study
from benchmarks.timing import Cost, quickest_in_turns, run, timed
from generator.audits.performance import measure_model
from generator.study.schema import PageName

RESAMPLES, RESAMPLES_TIMED = 1_000, 10
POLICY = {"min_auroc": 0.6, "no_disparity": ["sex"]}
NO_GROUPS = "Evidently, with no groups"
# Each one's module in rivals/, its pins, and its options. The last two are given less to do than we are.
PEERS = {
    "Evidently": ("evidently_report", "peers"),
    "pycyclops": ("cyclops_report", "peers-pycyclops"),
    "seismometer": ("seismometer_report", "peers-seismometer"),
    "FairCareAI": ("faircare_report", "peers-faircare"),
    "FairCareAI, rounded": ("faircare_report", "peers-faircare", "rounded"),
    NO_GROUPS: ("evidently_report", "peers", "whole"),
}
Areas = dict[str, float]


def our_areas(report: generator.Report) -> Areas:
    table = report.tables["metrics"]
    rows = table[(table["metric"] == "auroc") & table["attribute"].isin(list(report._context.study.groups))]
    return dict(zip(rows["attribute"] + ":" + rows["group"], rows["estimate"], strict=True))


def check_agreement(ours: Areas, theirs: Areas, within: float = 1e-5) -> None:
    np.testing.assert_allclose([theirs[group] for group in ours], list(ours.values()), atol=within)


def subgroup_measures(folder: Path, repeats: int) -> None:
    """Ours is the whole audit: 13 measures, for pairs of groups too, and the tests. Fairlearn's is 5 measures."""
    report = generator.audit(write_study(Shape(10_000), folder))
    areas, case = our_areas(report), report._context
    ours = min(timed(lambda: measure_model(case.primary, case.study.materiality))[0].cpu for _ in range(repeats))
    _, answer = run_peer("fairlearn_groups", folder / "table.csv", RESAMPLES_TIMED)
    check_agreement(areas, answer["areas"])
    theirs = answer["once"] + RESAMPLES * answer["resample"]
    print(f"Subgroup measures with intervals: {len(areas)} groups, 10,000 rows")
    print(f"  {'clinaudit':32}{ours:8.2f} s CPU")
    print(f"  {f'Fairlearn, scaled from {RESAMPLES_TIMED}':32}{theirs:8.2f} s CPU: {theirs / ours:,.0f} times as long")


def whole_report(folder: Path, repeats: int, peers: list[str]) -> None:
    pages = [name for name in get_args(PageName) if name != "patients"]
    study = write_study(Shape(100_000), folder, site={"pages": pages}, policy=POLICY)
    # This page answers the question that the peers answer.
    brief = write_study(Shape(100_000), folder / "brief", site={"pages": ["population"]})
    areas = our_areas(generator.audit(study))

    def ours(command: str, fresh: Path, study: Path = study) -> Cost:
        # A copy of the study in a new folder meets no cache.
        for path in (study, folder / "table.csv"):
            (fresh / path.name).write_bytes(path.read_bytes())
        options = ["--out", fresh / "site"] if command == "build" else []
        return run([sys.executable, "-m", "generator", command, fresh / study.name, *options])[0]

    def peer(name: str, fresh: Path) -> Cost:
        module, pins, *options = PEERS[name]
        cost, theirs = run_peer(module, folder / "table.csv", fresh, *options, pins=pins)
        if name == "seismometer":
            _, theirs = run_peer(module, folder / "table.csv", fresh, "areas", pins=pins)
        if name != NO_GROUPS:
            # seismometer rounds the scores for itself.
            check_agreement(areas, theirs, 1e-3 if "rounded" in options or name == "seismometer" else 1e-5)
        return cost

    contenders: dict[str, Callable[[Path], Cost]] = {
        "clinaudit build": lambda fresh: ours("build", fresh),
        "clinaudit build, groups alone": lambda fresh: ours("build", fresh, brief),
        "clinaudit check": lambda fresh: ours("check", fresh),
    } | {name: partial(peer, name) for name in peers}
    best = quickest_in_turns(contenders, folder, repeats)
    print("A scores-only report without patient pages: 100,000 rows, start-up included")
    for name, cost in best.items():
        ratio = f"{cost.cpu / best['clinaudit build'].cpu:7.2f} times our build" if name in peers else ""
        print(f"  {name:32}{cost}{ratio}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="the quickest run of each counts")
    parser.add_argument("--only", choices=["subgroups", "report"])
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS), help="for the report")
    options = parser.parse_args()
    # pip compiles what it installs, as it did the peers, but not a project that is installed in place.
    compileall.compile_dir(ROOT / "generator", quiet=1)
    comparisons: dict[str, Callable[[Path, int], None]] = {
        "subgroups": subgroup_measures,
        "report": partial(whole_report, peers=options.peers),
    }
    for name, compare in comparisons.items():
        if options.only in (None, name):
            with tempfile.TemporaryDirectory() as folder:
                compare(Path(folder), options.repeats)


if __name__ == "__main__":
    main()
