"""A first report on 2,000 scores, with every page, beside an earlier commit, in CPU seconds from start-up."""

import argparse
import compileall
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.peers import ROOT
from benchmarks.studies import Shape, write_study
from benchmarks.timing import Cost, quickest_in_turns, run

API = "import sys, generator; generator.audit(sys.argv[1]).write(sys.argv[2])"
NEW_MACHINE = "The command, on a new machine"
WAYS = ("The command", "The Python API", NEW_MACHINE)


def check_out(commit: str, folder: Path) -> Path:
    """Unpacks a commit, with our browser libraries, which git does not hold, and a package that we no longer use."""
    archive = folder.with_suffix(".zip")
    subprocess.run(["git", "archive", "--output", archive, commit], cwd=ROOT, check=True)
    shutil.unpack_archive(archive, folder)
    shutil.copytree(ROOT / "templates" / "vendor", folder / "templates" / "vendor")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", folder, "--constraint", "constraints.txt"]
    subprocess.run([*pip, "markdown"], cwd=folder, check=True)
    return folder


def first_report(code: Path, way: str, kept: Path, fresh: Path) -> Cost:
    """The study meets no cache of tables. Only a new machine also lacks the user's cache of templates, in `kept`."""
    study, site = write_study(Shape(2_000), fresh), fresh / "site"
    words = ["-c", API, study, site] if "API" in way else ["-m", "generator", "build", study, "--out", site]
    places = {"PYTHONPATH": str(code), "XDG_CACHE_HOME": str(fresh / "cache" if way == NEW_MACHINE else kept)}
    return run([sys.executable, "-P", *words], env=os.environ | places)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commit", default="9b9ffc5")
    parser.add_argument("--repeats", type=int, default=3, help="the quickest run of each counts")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        versions = {"now": ROOT, "then": check_out(options.commit, folder / "then")}
        contenders = {}
        for version, code in versions.items():
            compileall.compile_dir(code / "generator", quiet=1)
            kept = folder / f"cache-{version}"
            first_report(code, WAYS[0], kept, folder / f"warm-up-{version}")
            contenders |= {f"{way}: {version}": partial(first_report, code, way, kept) for way in WAYS}
        best = quickest_in_turns(dict(sorted(contenders.items())), folder, options.repeats)
    print(f"{'A first report on 2,000 scores':32}{'now':>8}{options.commit:>10}{'share':>8}")
    for way in WAYS:
        now, then = (best[f"{way}: {version}"].cpu for version in versions)
        print(f"{way:32}{now:8.2f}{then:10.2f}{now / then:8.2f}")


if __name__ == "__main__":
    main()
