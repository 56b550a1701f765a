"""CPU time for one patient page, explanation included: ours, explainerdashboard's, and Jinja's with Altair."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import altair as alt
import jinja2
import numpy as np
import pandas as pd

import generator
from benchmarks.peers import run_peer
from benchmarks.timing import Cost, timed
from generator.audits.explanations import Contribution
from generator.disclosure import edition
from generator.models.explain.explanation import explain
from generator.pages.catalogue import site_of
from generator.pages.patients.batches import pages_of
from generator.resources import DEMO_STUDY
from generator.study.loading import load_study

PEER_PAGES, REPEATS = 200, 3
PEER_TEMPLATE = jinja2.Template("<h1>{{ id }}</h1><div id=chart></div><script>embed('#chart', {{ spec }})</script>")


def altair_page(patient: str, contributions: pd.Series) -> bytes:
    """The least that such a page can do: a bar and a label for each input, and no other content."""
    steps = contributions.rename_axis("input").reset_index(name="effect")
    steps = steps.assign(end=steps["effect"].cumsum(), start=steps["effect"].cumsum() - steps["effect"])
    rows = alt.Chart(steps).encode(y=alt.Y("input:N", sort=None), tooltip=["input:N", "effect:Q"])
    chart = rows.mark_bar().encode(x="start:Q", x2="end:Q") + rows.mark_text().encode(x="end:Q", text="effect:Q")
    return PEER_TEMPLATE.render(id=patient, spec=chart.to_json()).encode()


def quickest(work: Callable[[], Any]) -> tuple[Cost, Any]:
    return min((timed(work) for _ in range(REPEATS)), key=lambda run: run[0].cpu)


def main() -> None:
    study = load_study(DEMO_STUDY)
    # These are all that a patient's page draws on.
    pages = ["patients", "remedies", "hidden-groups"]
    case = generator.audit(study.model_copy(update={"site": study.site.model_copy(update={"pages": pages})}))._context
    site, model = site_of(edition(case, "open")), case.primary
    features, ids = model.settings.features, case.cohort.ids

    explaining, _ = quickest(lambda: explain(model, np.zeros(len(ids))))
    rendering, sizes = quickest(lambda: [len(file.content) for file in pages_of(site, ids)])
    each = 1000 * explaining.cpu / len(ids)
    ours = each + 1000 * rendering.cpu / len(sizes)
    print(f"clinaudit          {ours:8.3f} ms a page ({each:.3f} to explain), the largest {max(sizes):,} bytes")

    table = site.table(Contribution, model=model.name).set_index("id")[features]
    altair_page("warm-up", table.iloc[0])
    charting, _ = quickest(lambda: [altair_page(*row) for row in table.head(PEER_PAGES).iterrows()])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "inputs.csv")
        case.cohort.table[features].assign(outcome=np.asarray(model.outcome.values, int)).to_csv(path, index=False)
        dashboard = min(run_peer("patient_dashboard", path)[1] for _ in range(REPEATS))
    # Jinja with Altair is given our explanations for nothing.
    for name, peer in {"Jinja with Altair": 1000 * charting.cpu / PEER_PAGES, "explainerdashboard": dashboard}.items():
        print(f"{name:18} {peer:8.3f} ms a page: {peer / ours:.0f} times as long")


if __name__ == "__main__":
    main()
