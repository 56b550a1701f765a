"""Patients and a study that between them turn on nearly every audit."""

from pathlib import Path

import numpy as np
import pandas as pd

from tests.circumstances import DOMAINS, tagged_study, with_circumstances

EARLIER_SITE = Path(__file__).parent / "verification/release-0.1.0/site.zip"


def patients_for_everything(size):
    """The vendor's score is far too low on one ward, and the lab result shifts in the last half year."""
    table, random = with_circumstances(size), np.random.default_rng(4)
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(731, size=size), "D")
    table["event"] = table.event.mask((table.ward == "Cardiac") & (random.random(size) < 0.4), 1.0)
    return table.assign(
        hospital=random.choice(["North", "South"], size),
        zip=random.choice(["QZ01", "QZ02", "QZ03"], size),
        cause=np.where(table.true_social > table.true_clinical, "social", "clinical"),
        lab=table.lab + 1.0 * (table.day >= "2025-07-01"),
    )


def every_setting(folder, data):
    pd.DataFrame({"zip": ["QZ01", "QZ02"], "poverty": [5, 40]}).to_csv(folder / "areas.csv", index=False)
    settings = tagged_study(
        {"train": "logistic", "features": [*DOMAINS, "age", "race"]},
        data={"time": "day", "site": "hospital", **data},
        split={"holdout": 0.5},
        areas={"home": {"path": folder / "areas.csv", "code": "zip", "columns": ["poverty"]}},
        hidden_groups={"columns": ["ward"]},
        label_choice={"models": ["m", "vendor"], "need": "visits", "measures": ["age"]},
        policy={"min_auroc": 0.6, "no_disparity": ["race"]},
        approved={"path": EARLIER_SITE},
        trust={"uncertainty": "percentile"},
        training_data={"draws": 5, "test_sets": 5, "exposure": "visits"},
        site={"patients": 20},
    )
    settings["models"]["vendor"] = {"outcome": "event", "scores": "score", "flag": {"top": 0.3}}
    return settings
