"""The time and memory of an audit of ten million scores on 100,000 encounters, without patient pages.

`python -m benchmarks.many_scores` writes them as CSV, builds both editions in another process, and prints the cost.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

ENCOUNTERS, SCORES_EACH = 100_000, 100
MOST_SECONDS, MOST_BYTES = 60, 4 * 1024**3
STUDY = """
[data]
path = "stays.csv"
id = "stay"
patient = "patient"
time = "admitted"

[timeline]
scores = { path = "scores.csv" }
events = { path = "events.csv" }
start = "admitted"
end = "left"
snooze_hours = 8

[groups]
race = {}
sex = {}
age = { bins = [45, 65, 80] }

[outcomes.sepsis]
event = "Sepsis"
action = "Antibiotics"

[models.score]
outcome = "sepsis"
scores = "score"
flag = { threshold = 0.1 }

[site]
pages = ["population", "alerts", "hidden-groups", "drift", "comparison", "remedies", "model-cards"]
"""


def write(folder: Path) -> None:
    """The scores are hourly, and in order of time, as a log has them."""
    random, hour, stay = np.random.default_rng(0), np.timedelta64(3600, "s"), np.arange(ENCOUNTERS)
    admitted = np.datetime64("2025-01-01", "s") + random.integers(365 * 86_400, size=ENCOUNTERS).astype("m8[s]")
    frailty, patient = random.normal(size=ENCOUNTERS), random.integers(80_000, size=ENCOUNTERS)
    cases = np.flatnonzero(random.random(ENCOUNTERS) < 1 / (1 + np.exp(3 - frailty)))
    onset = admitted[cases] + random.integers(6, SCORES_EACH, len(cases)) * hour
    times = (admitted[:, None] + np.arange(SCORES_EACH) * hour).ravel()
    risks = 1 / (1 + np.exp(4.2 - frailty[:, None] - random.normal(0, 0.5, (ENCOUNTERS, SCORES_EACH))))
    order = np.argsort(times)
    tables = {
        "stays": {
            "stay": stay,
            "patient": patient,
            "race": random.choice(["White", "Black", "Hispanic", "Asian"], 80_000)[patient],
            "sex": random.choice(["Female", "Male"], 80_000)[patient],
            "age": random.integers(18, 90, 80_000)[patient],
            "admitted": admitted,
            "left": admitted + SCORES_EACH * hour,
        },
        "scores": {"stay": order // SCORES_EACH, "time": times[order], "score": risks.ravel()[order].round(4)},
        "events": {
            "stay": np.tile(cases, 2),
            "event": np.repeat(["Sepsis", "Antibiotics"], len(cases)),
            "time": np.concatenate([onset, onset + random.integers(-5, 5, len(cases)) * hour]),
        },
    }
    for name, columns in tables.items():
        pyarrow.csv.write_csv(pa.table(columns), folder / f"{name}.csv")
    (folder / "audit.toml").write_text(STUDY, "utf-8")


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write(folder)
        command = ["build", str(folder / "audit.toml"), "--out", str(folder / "site"), "--jobs", "1"]
        _, status, used = os.wait4(subprocess.Popen([sys.executable, "-m", "generator", *command]).pid, 0)
    seconds, peak = used.ru_utime + used.ru_stime, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{seconds:.0f} s of CPU (at most {MOST_SECONDS}), and {peak / 1024**3:.1f} GB (at most 4)")
    return int(bool(status) or seconds > MOST_SECONDS or peak > MOST_BYTES)


if __name__ == "__main__":
    raise SystemExit(main())
