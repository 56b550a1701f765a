"""Hospitals that talk to the coordinator within one process, and keep every text that they send."""

import numpy as np
import pandas as pd

from generator.federated.coordinator import train
from generator.federated.hospital import Hospital
from generator.federated.rows import load_rows
from generator.progress import silent
from generator.sources.synthetic import AccessGap, simulate_cohort
from generator.study.loading import load_study

NUMBERS = ["age", "prior_admissions", "length_of_stay", "comorbidity_score"]
CATEGORIES = ["sex", "diagnosis", "insurance"]
FEATURES = NUMBERS + CATEGORIES
STUDY = """
[data]
path = "patients.csv"
id = "patient_id"
{data}
[split]
column = "part"
[groups.sex]
[outcomes.readmitted]
[models.readmission]
outcome = "readmitted"
train = "{train}"
features = {features}
{more}
"""


def tables(size=9000, seed=1, count=3):
    """The demo's patients. The first hospital is its safety-net one, so the hospitals differ."""
    table = simulate_cohort(size, seed, AccessGap())
    random = np.random.default_rng(seed)
    table["part"] = random.choice(["train", "test"], size)
    places = np.where(table.hospital == "Example Central", 0, random.integers(1, count, size))
    table = table[["patient_id", *FEATURES, "readmitted", "part"]].astype(dict.fromkeys(CATEGORIES, object))
    return [own.reset_index(drop=True) for _, own in table.astype(dict.fromkeys(NUMBERS, float)).groupby(places)]


def joined(owns, part):
    return pd.concat(owns, ignore_index=True).query(f"part == '{part}'")


def write_study(folder, table, train="logistic", features=FEATURES, data="", more=""):
    folder.mkdir(parents=True)
    table.to_csv(folder / "patients.csv", index=False)
    (folder / "audit.toml").write_text(STUDY.format(train=train, features=features, data=data, more=more))
    return folder / "audit.toml"


def hospital(folder, table, **settings):
    rows = load_rows(load_study(write_study(folder, table, **settings)), "readmission")
    return Hospital("readmission", rows, folder / "shared.skops", folder / "sent.md")


class Network:
    def __init__(self, hospitals):
        self.hospitals = {f"h{at}": one for at, one in enumerate(hospitals)}
        self.sent = {name: [] for name in self.hospitals}

    @classmethod
    def of(cls, folder, owns, **settings):
        return cls([hospital(folder / f"h{at}", own, **settings) for at, own in enumerate(owns)])

    def exchange(self, text):
        for name, one in self.hospitals.items():
            self.sent[name].append(one.answer(text))
        return {name: texts[-1] for name, texts in self.sent.items()}

    def train(self):
        model = train(self.exchange, "readmission", silent)
        self.exchange(model.model_dump_json())
        return model
