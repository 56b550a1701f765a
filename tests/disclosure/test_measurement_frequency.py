"""Readings stay in the restricted edition, and the audit of sparse charts gives no small count away."""

import re

import pandas as pd
import pytest

import generator
from benchmarks import wards
from generator.disclosure import edition
from tests.disclosure.test_editions import every_byte
from tests.pages.reading import broken_links, read_pages, slips


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Six patients are on a rare ward, three have a rare test, and one in ten has nothing charted."""
    folder = tmp_path_factory.mktemp("wards")
    study = wards.write(folder / "export", 50)
    stays, chart = wards.simulate(2400, 0, "short-staffed")
    stays.loc[2394:, "ward"] = "Zanzibar"
    rare = chart[chart.patient.isin(stays.patient[-3:])].assign(variable="Quokkatest", value="7")
    chart = pd.concat([chart[~chart.patient.str.endswith("0")], rare])
    chart["variable"] = chart.variable.replace({"RR": "<b>{{ 7*7 }}"})
    stays.assign(news=stays.age % 4).to_parquet(folder / "export" / "secretstays.parquet")
    chart.to_parquet(folder / "export" / "secretchart.parquet")
    study["data"]["sensitivity"] = "confidential"
    study["vitals"] |= {"stays": "secretstays.parquet", "readings": "secretchart.parquet"}
    study["models"]["news"] = {"outcome": "deterioration", "scores": "news", "scale": "rank"}
    study["site"] |= {"pages": ["charting", "patients"], "patients": 60}
    study["groups"] = {name: study["groups"][name] for name in ("ward", "observations")}
    report = generator.audit(study | {"trust": {"uncertainty": "percentile"}}, jobs=1)
    report.write(folder / "site")
    return folder, edition(report.tables, "public").tables, report.tables


def test_no_reading_id_rare_label_or_file_name_is_public(built):
    folder, public, _ = built
    assert not {"readings", "reading_variables"} & set(public)
    everything = every_byte(folder / "site")
    for secret in (b"w001", b"zanzibar", b"quokka", b"secretstays", b"secretchart"):
        assert secret not in everything, secret
    assert b"Zanzibar" in (folder / "site-restricted/data/sparse_charts.csv").read_bytes()


def test_counts_are_rounded_and_what_rests_on_few_people_is_hidden(built):
    _, public, exact = built
    for name in ("sparse_charts", "thinned_charts", "sparsest_setting"):
        counts = public[name].filter(regex=r"^(n|sparse_n|flagged|\w+_flag)$").stack().dropna()
        assert ((counts % 5 == 0) & (counts > 10)).all()
    both = public["sparse_charts"].merge(exact["sparse_charts"], on=["model", "group"], suffixes=("", "_exact"))
    few = (both.sparse_n_exact * both.outcome_rate_exact).round() < 13
    assert 0 < few.sum() < len(both)
    assert both[few].filter(regex="^(outcome_(rate|low|high)|rate_at_same_score|ratio|low|high)$").isna().all(axis=None)
    shown = both.dropna(subset="ratio")
    assert set(shown.model) == {"warning"}
    assert shown.ratio.tolist() == pytest.approx((shown.outcome_rate / shown.rate_at_same_score).tolist(), abs=0.026)
    turns = public["thinned_charts"].merge(exact["thinned_charts"], on=["model", "group"], suffixes=("", "_exact"))
    assert turns.flagged.notna().tolist() == (turns.fewest_people >= 13).tolist()
    assert "fewest_people" not in public["thinned_charts"]


@pytest.mark.parametrize("name", ["site", "site-restricted"])
def test_both_editions_read_cleanly(built, name):
    folder = built[0] / name
    pages = read_pages(folder)
    assert (slips(pages), broken_links(folder, pages)) == ([], [])
    assert "The model takes sparse charting for low risk" in pages["index.html"].text
    assert "only its scores were supplied" in pages["charting/news.html"].text
    assert "24 hours that end at the prediction" in pages["methods.html"].text


def test_a_patients_page_shows_their_own_readings(built):
    folder, _, tables = built
    paths = tables["predictions"].query("model == 'warning' and page != ''").set_index("id").page
    empty, charted = (paths.index[paths.index.str.endswith("0") == wanted][0] for wanted in (True, False))
    html = (folder / "site-restricted" / paths[charted]).read_text("utf-8")
    own = tables["readings"].query(f"id == '{charted}' and variable == 'heart_rate'")
    row = re.search(r'<tr><th>Heart rate<.*?points="(.*?)".*?<td>(\d+)<.*?<td>(.*?)<small>(\d+) read', html)
    assert row.groups()[1:] == (
        f"{own.value.iloc[-1]:.0f}",
        f"{own.value.min():.0f} to {own.value.max():.0f}",
        str(len(own)),
    )
    points = [tuple(map(int, point.split(","))) for point in row[1].split()]
    assert points[-1][0] == round(480 - 20 * own.hours.iloc[-1])
    assert "&lt;b&gt;{{" in html
    assert "<b>{{" not in html
    assert "Nothing was charted" in (folder / "site-restricted" / paths[empty]).read_text("utf-8")
