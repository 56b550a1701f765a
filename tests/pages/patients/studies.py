"""Two small studies whose patients are awkward to describe."""

import numpy as np

import generator
from tests.cohorts import patients, study

HEBREW = "קבוצה א"
BANDS = {"[0-30)": "Under 60", "[30-60)": "Under 60", "[60-99)": "60 and over"}


def points(folder, flag):
    """A score in whole points. Ten patients have none, and two ids need care in a search."""
    table = patients(600)
    table["points"] = np.rint(9 + 2 * np.log(table.score / (1 - table.score))).mask(table.index >= 590)
    table.loc[:1, "id"] = ["Zoé-1", "1234"]
    return _built(folder, study({"scores": "points", "scale": "rank", "flag": flag}), table)


def labels(folder):
    """A model with a year, a long label, merged groups and a group whose name runs from right to left."""
    table = patients(300).replace({"race": {"White": HEBREW}})
    table["year"], table["band"] = 2019 + table.index % 3, np.array(list(BANDS))[np.digitize(table.age, [30, 60])]
    settings = study(
        {"train": "logistic", "features": ["lab", "year", "band", "race", "visits"]},
        groups={"race": {"reference": HEBREW}, "band": {"labels": BANDS}},
        columns={"lab": {"label": "The most recent laboratory result of any kind, " * 3 + "as recorded"}},
        trust={"uncertainty": "percentile"},
    )
    return _built(folder, settings, table)


def _built(folder, settings, table):
    report = generator.audit(settings | {"site": {"pages": ["patients"]}}, data=table, jobs=1)
    report.write(folder)
    return table.merge(report.tables["predictions"], on="id")
