"""On random studies, every page and both editions give the account that `conclusions` does."""

import json
import re

import numpy as np
import pandas as pd
import pypdfium2
import pytest

from benchmarks import planted_cohorts as plants
from benchmarks.planted_cohorts import Planted, SharedError, Shift, Simulated, Spoilt
from tests.conclusions.planting import audit
from tests.pages.reading import broken_links, read_pages, slips

KEYS = ["model", "attribute", "group"]
DOUBTED = "the problem in the data may make it look as if "
REASSURANCES = ("found no problem", "has no finding about this model", "means about the same risk for every group")


def random_audit(seed):
    random = np.random.default_rng(seed)
    patients = Simulated(
        mean=random.uniform(-2.2, -1),
        spread=random.uniform(0.5, 1.3),
        riskier={"Black": random.choice([0, 0.6])},
        stays=random.choice([1, 1, 2]),
        weight_spread=random.choice([0, 0, 0.5]),
    )
    faults = [None, Shift(0.9), SharedError(1.5), Spoilt("shuffled", "site"), Spoilt("halved", "time")]
    faults += [plants.lost_to_follow_up, plants.Care(0.95, 0.3), Shift(-0.45)]
    scale = random.choice(["risk", "risk", "rank", "points"])
    population = Planted(patients, faults[seed % len(faults)], scale, sites=True, days=731, models=1 + 2 * (seed == 4))

    def fail_a_small_group(table):
        """Too few people for a public verdict, with a fault so gross that the restricted edition finds it."""
        table.loc[table.index[:70], ["insurance", "event", "score"]] = ["Charity", 1.0, table.score.median()]
        return table

    size, change = int(random.integers(1500, 5000)), fail_a_small_group if seed % 4 == 0 else None
    policy = {"no_disparity": ["race", "insurance"]}
    return audit(population, size, seed, change, data={"sensitivity": "confidential"}, policy=policy)


@pytest.fixture(scope="module", params=range(8))
def built(request, tmp_path_factory):
    written = random_audit(request.param).write(tmp_path_factory.mktemp("random") / "site")
    return written, {kind: Edition(folder) for kind, folder in written.folders.items()}


class Edition:
    def __init__(self, folder):
        self.folder, self.pages = folder, read_pages(folder)
        self.conclusions, self.answers, self.findings, self.policy = (
            pd.read_csv(folder / "data" / f"{name}.csv", keep_default_na=False)
            for name in ("conclusions", "answers", "findings", "policy")
        )
        self.faults = self.conclusions[self.conclusions.cause != "risk"]

    def population_page(self, model, attribute):
        return self.pages.get(f"population/{model}.{attribute}.html", self.pages["population.html"]).text


def test_every_conclusion_is_on_the_overview_and_on_its_models_card_in_every_format(built):
    written, editions = built
    for edition in editions.values():
        pack = " ".join(
            own.get_textpage().get_text_range()
            for own in pypdfium2.PdfDocument(edition.folder / "models/committee-pack.pdf")
        )
        for row in edition.conclusions.itertuples():
            card = json.loads((edition.folder / f"models/{row.model}.json").read_bytes())
            assert row.title in edition.pages["index.html"].text
            assert row.title in edition.pages[f"summary/{row.model}.html"].text
            assert row.title in edition.pages[f"models/{row.model}.html"].text
            assert (row.title, row.kind, row.severity) in [
                (f["title"], f["kind"], f["severity"]) for f in card["findings"]
            ]
            assert re.sub(r"\W", "", row.title) in re.sub(r"\W", "", pack)
        assert (broken_links(edition.folder, edition.pages), slips(edition.pages)) == ([], [])
    assert all(any(title in line for line in written.findings) for title in editions["restricted"].faults.title)


def test_no_page_tells_of_a_fault_that_is_not_a_conclusion(built):
    claim = re.compile(
        r"the model (?:has |somewhat )?(?:(?:under|over)(?:estimate|state)[sd]?|rank(?:s|ed)) [^.;:(]{0,30}"
    )
    for edition in built[1].values():
        titles = edition.conclusions.title.str.lower().str.removeprefix(DOUBTED).tolist()
        for path, page in edition.pages.items():
            text = re.sub("above the dashed line, the model", "", page.text.lower())
            for found in claim.findall(text):
                assert any(found[: len(title)] == title[: len(found)] for title in titles), (path, found)


def test_no_page_reassures_against_a_conclusion(built):
    for edition in built[1].values():
        if len(edition.faults):
            assert "found no problem" not in edition.pages["index.html"].text
        for row in edition.faults.itertuples():
            assert not any(words in edition.pages[f"models/{row.model}.html"].text for words in REASSURANCES)
            if row.attribute in ("race", "sex", "insurance") and row.kind != "input_shift":
                text = edition.population_page(row.model, row.attribute)
                assert row.title in text
                assert not any(words in text for words in REASSURANCES)


def test_the_answers_the_evidence_and_the_limits_follow_the_conclusions(built):
    edition = built[1]["restricted"]
    about_scores = edition.faults[
        edition.faults.kind.isin(["miscalibrated", "poor_ranking", "unequal_errors", "label_choice"])
    ]
    about_scores = pd.concat([about_scores, edition.faults.query("kind == 'worsened' and until == ''")])
    worst = about_scores.sort_values("severity").drop_duplicates(KEYS)
    told = edition.answers.merge(worst[[*KEYS, "severity"]], how="left").fillna({"severity": ""})
    assert told.answer.where(told.answer.isin(["problem", "watch"]), "").tolist() == told.severity.tolist()
    explained = edition.findings[edition.findings.explained & (edition.findings.second_attribute == "")]
    assert set(explained[KEYS].merge(edition.answers).answer) <= {"clear"}
    for row in edition.policy.query("status == 'met'").itertuples():
        own = edition.answers[(edition.answers.model == row.model) & (edition.answers.attribute == row.subject)]
        assert set(own.answer[own.share >= 0.1]) == {"clear"}
        assert set(own.answer) <= {"clear", "unknown"}


def test_the_public_edition_is_never_the_more_reassuring(built):
    public, restricted = built[1]["public"], built[1]["restricted"]
    both = public.answers.merge(restricted.answers, on=KEYS, suffixes=("", "_exact"))
    assert ((both.answer == both.answer_exact) | (both.answer == "withheld")).all()
    bounds = both[["missed_at_most", "missed_at_most_exact"]].apply(pd.to_numeric, errors="coerce")
    assert not (bounds.missed_at_most < bounds.missed_at_most_exact).any()
    assert ((public.policy.status == restricted.policy.status) | (public.policy.status == "withheld")).all()
    columns = [*KEYS, "kind", "direction", "cause", "severity"]
    missing = restricted.faults.merge(public.faults[columns], how="left", indicator=True).query("_merge == 'left_only'")
    assert (missing.people < 105).all()
    if len(missing):
        for path in ("index.html", f"models/{missing.model.iloc[0]}.html"):
            assert "judged only in the restricted edition" in public.pages[path].text
            assert not re.search(r"found no problem(?: with it)?\.", public.pages[path].text)
