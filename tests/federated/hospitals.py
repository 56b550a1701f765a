"""Hospitals that talk to the coordinator within one process, and keep every text that they send."""

import json

import numpy as np
import pandas as pd
import xgboost
from sklearn.linear_model import LogisticRegression

from generator.federated.coordinator import train
from generator.federated.hospital import Hospital
from generator.federated.rows import rows_or_refusal
from generator.models.train.learners import DEFAULTS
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


def joined_logistic(train, features, new, **params):
    """Returns the risks of the `new` rows from scikit-learn's fit on the true rows, which knows no privacy."""
    table, columns = pd.concat([train[features], new[features]], ignore_index=True), []
    is_train = table.index < len(train)
    for _, column in table.items():
        if column.dtype.kind in "if":
            filled = column.fillna(column[is_train].median())
            columns.append((filled - filled[is_train].mean()) / filled[is_train].std(ddof=0))
        else:
            columns.append(pd.get_dummies(column))
        columns.append(column.isna())
    design = pd.concat(columns, axis=1).to_numpy(float)
    fit = LogisticRegression(solver="newton-cholesky", tol=1e-12, **params).fit(design[is_train], train.readmitted)
    return fit.predict_proba(design[~is_train])[:, 1]


def joined_xgboost(train, features, new):
    table = pd.concat([train[features], new[features]])
    table = table.astype({name: "category" for name in features if table[name].dtype.kind not in "if"})
    fit = xgboost.XGBClassifier(**DEFAULTS["xgboost"], enable_categorical=True, n_jobs=1)
    return fit.fit(table[: len(train)], train.readmitted).predict_proba(table[len(train) :])[:, 1]


def write_study(folder, table, train="logistic", features=FEATURES, data="", more=""):
    folder.mkdir(parents=True)
    table.to_csv(folder / "patients.csv", index=False)
    (folder / "audit.toml").write_text(STUDY.format(train=train, features=features, data=data, more=more))
    return folder / "audit.toml"


def training(table, count, start=0):
    return table.index[table.part == "train"][start : start + count]


def hospital(folder, table, **settings):
    rows = rows_or_refusal(load_study(write_study(folder, table, **settings)), "readmission")
    return Hospital("readmission", rows, folder / "shared.skops", folder / "sent.md")


class Network:
    """`sent` has each hospital's texts before any masking. `seen` has each request, and what the coordinator got."""

    def __init__(self, hospitals):
        self.hospitals = {f"h{at}": one for at, one in enumerate(hospitals)}
        self.sent = {name: [] for name in self.hospitals}
        self.seen = []

    @classmethod
    def of(cls, folder, owns, **settings):
        return cls([hospital(folder / f"h{at}", own, **settings) for at, own in enumerate(owns)])

    def exchange(self, text):
        answers = {name: one.answer(text) for name, one in self.hospitals.items()}
        for name, answer in answers.items():
            self.sent[name].append(answer)
        self.seen.append((json.loads(text), answers))
        return answers

    def total(self, text):
        sums = {name: one.sums(text) for name, one in self.hospitals.items()}
        for name, own in sums.items():
            self.sent[name].append(json.dumps(own))
        self.seen.append((json.loads(text), np.sum(list(sums.values()), axis=0).tolist()))
        return np.array(self.seen[-1][1])

    def train(self):
        model = train(self, "readmission", silent)
        self.exchange(model.model_dump_json())
        return model
