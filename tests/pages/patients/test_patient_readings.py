"""The readings over time on a patient's page."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

import generator
from generator.disclosure import edition
from generator.pages.catalogue import site_of
from generator.pages.patients.readings import reading_sections
from tests.cohorts import patients, study
from tests.pages.reading import Page


def test_a_monitor_trace_keeps_its_spike_and_attention_shares_its_time_axis():
    pulse = 80.0 + np.arange(2881) % 7
    pulse[720] = 190
    tables = {
        "readings": pd.DataFrame({"id": "a", "variable": "pulse", "hours": np.linspace(48, 0, 2881), "value": pulse}),
        "reading_variables": pd.DataFrame(
            {
                "variable": ["pulse", "lac"],
                "label": ["Pulse", "Lactate"],
                "unit": "",
                "kind": "level",
                "spread": 1.0,
                "window": 48,
            }
        ),
        "attention": pd.DataFrame({"id": "a", "model": "m", "hours": [36, 12], "weight": [0.8, 0.2]}),
    }
    plain = edition(generator.audit(study(site={"pages": []}), data=patients(100), jobs=1).tables, "open")
    assert reading_sections(site_of(plain), pd.Series(["a"])) == [""]
    empty, html = reading_sections(site_of(replace(plain, tables=plain.tables | tables)), pd.Series(["b", "a"]))
    points = re.search(r'points="(.*?)"', html)[1].split()
    assert len(points) < 250
    assert "120,0" in points
    assert 'd="M120 28v-28M360 28v-7"' in html
    for words in (
        "80 to 190",
        "2,881 readings",
        "Not measured: lactate",
        "where the model looked, not why",
        "80% 36 h before",
    ):
        assert words in Page(html).text
    assert "Nothing was charted" in empty
