"""The demo's hospitals, each in a folder of its own, running the ordinary commands on this machine."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from generator.errors import InputError
from generator.federated.flower import Address
from generator.federated.keys import known_hospitals, make_certificate, make_key
from generator.federated.running import run_coordinator
from generator.progress import Progress
from generator.register.combining import combine
from generator.resources import DEMO_STUDY
from generator.sources.synthetic import read
from generator.study.loading import load_study

SECONDS = 300
FEATURES = ["age", "sex", "diagnosis", "prior_admissions", "length_of_stay", "comorbidity_score", "insurance"]
STUDY = """title = "Readmission at {hospital} (simulated patients)"
organisation = "{hospital}"

[data]
path = "patients.csv"
id = "patient_id"

[site]
pages = ["population", "comparison"]

[groups.race]
reference = "White"
phrases = {{ Other = "patients of other races" }}

[groups.sex]

[outcomes.readmitted]
label = "Readmission within 30 days"
phrase = "were readmitted"
opposite = "were not readmitted"

[models.readmission]
label = "Local"
outcome = "readmitted"
train = "{train}"
features = {features}
"""
SHARED = """
[models.shared]
outcome = "readmitted"
file = "shared.skops"
"""


def run_demo(out: Path, train: str, size: int, progress: Progress) -> dict[str, Path]:
    """Returns the pages to open, by what they are."""
    if out.exists() and any(out.iterdir()):
        raise InputError(f"--out: {out} is not empty. Delete it, or give another folder.")
    progress("Setting up the hospitals")
    folders, address = _hospitals(out, train, size), Address.unused()
    certificate = out.resolve() / "coordinator.crt"
    make_certificate(certificate, [])
    keys = known_hospitals([folder / f"{folder.name}.pub" for folder in folders.values()])
    joining = [
        "federate",
        "join",
        "--model",
        "readmission",
        "--coordinator",
        str(address),
        "--certificate",
        certificate,
    ]
    with ExitStack() as stack:

        def report(activity: str) -> None:
            progress(activity)
            if activity.startswith("Waiting"):
                for folder in folders.values():
                    stack.enter_context(_command(folder, *joining, "--key", f"{folder.name}.key"))

        run_coordinator(keys, "readmission", address, certificate, out / "shared.skops", SECONDS, SECONDS, report)
    progress("Auditing the shared model at each hospital")
    with ExitStack() as stack:
        for folder in folders.values():
            with (folder / "audit.toml").open("a", encoding="utf-8") as study:
                study.write(SHARED)
            stack.enter_context(_command(folder, "build", "--jobs", "1"))
    register = combine([folder / "site" for folder in folders.values()], out / "register", progress=progress)
    pages = {f"the comparison at {name}": folder / "site/comparison.html" for name, folder in folders.items()}
    return pages | {"the register": register.folder / "index.html"}


def _hospitals(out: Path, train: str, size: int) -> dict[str, Path]:
    study, folders = load_study(DEMO_STUDY), {}
    table = read(study.model_copy(update={"data": study.data.model_copy(update={"size": size})})).table
    for hospital, own in table.groupby("hospital", observed=True):
        folder = folders[hospital] = out / hospital.lower().replace(" ", "-")
        folder.mkdir(parents=True)
        own[["patient_id", "race", *FEATURES, "readmitted"]].to_csv(folder / "patients.csv", index=False)
        (folder / "audit.toml").write_text(STUDY.format(hospital=hospital, train=train, features=FEATURES), "utf-8")
        make_key(folder / f"{folder.name}.key")
    return folders


@contextmanager
def _command(folder: Path, *arguments: object) -> Iterator[None]:
    """Starts clinaudit in the folder, and waits for it at the end."""
    log = folder / "terminal.txt"
    with log.open("ab") as output:
        command = [sys.executable, "-m", "generator", *map(str, arguments)]
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
    try:
        yield
        if process.wait():
            raise InputError(f"`clinaudit {arguments[0]}` failed in {folder}. See {log}.")
    finally:
        process.kill()
        process.wait()
