"""What kind of help? Each score split into its clinical, social and access parts."""

from itertools import compress

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.common.subgroups import partitions, tabulate
from generator.audits.domains import DOMAINS, UNTAGGED, domains_of, model_with_domains
from generator.audits.explanations import contributions_of
from generator.models.model import Model

NO_DRIVER = "none"
DRIVERS = (*DOMAINS, NO_DRIVER)
SUPPORT = {
    "clinical": "clinical follow-up",
    "social": "social support",
    "access": "transport, reminders or telehealth",
}
# A part smaller than this is the explainer's rounding error.
NEGLIGIBLE = 1e-6


def helped_model(context: AuditContext) -> Model:
    model = model_with_domains(context)
    if model is None:
        raise CannotRun(
            "It needs the model itself, not only its scores, with inputs of at least two kinds among clinical, social "
            "and access.",
            'domain = "social"',
        )
    return model


def run(context: AuditContext) -> list[pd.DataFrame]:
    model = helped_model(context)
    domains, parts = domains_of(model, context), _parts(model, context)
    inputs = pd.DataFrame({"model": model.name, "feature": model.parts, "domain": domains})
    rows, blocks = summarised_rows(model, parts), []
    drivers, outweighed = parts["driver"].to_numpy()[rows], parts["untagged_is_larger"].to_numpy()[rows]
    for partition in partitions(context.cohort, rows):
        for driver in (name for name in DRIVERS if name in domains or name == NO_DRIVER):
            cells, own = partition.cells, drivers == driver
            counts = {"n": cells.rows(), "patients": cells.rows(own), "untagged_larger": cells.rows(own & outweighed)}
            share = cells.rate(own.astype(float)).columns("share")
            blocks.append(
                partition.block(model.name, driver=driver, support=SUPPORT.get(driver, ""), **counts, **share)
            )
    return [parts, tabulate(blocks), inputs]


def summarised_rows(model: Model, parts: pd.DataFrame) -> np.ndarray:
    return model.evaluated & model.flagged & parts["baseline"].notna().to_numpy()


def _parts(model: Model, context: AuditContext) -> pd.DataFrame:
    """The baseline and the four parts add up to the risk, in `unit`. A row that is not explained has none of them."""
    table, values = contributions_of(model, context)
    domains, explained = domains_of(model, context), table["baseline"].notna().to_numpy()
    nothing = np.where(explained, 0, np.nan)
    parts = {name: sum(compress(values.columns, domains == name), nothing) for name in (*DOMAINS, UNTAGGED)}
    tagged = np.nan_to_num(np.column_stack([parts[name] for name in DOMAINS]))
    largest = np.maximum(tagged.max(axis=1), NEGLIGIBLE)
    driver = pd.Series(np.where(largest > NEGLIGIBLE, np.array(DOMAINS)[tagged.argmax(axis=1)], NO_DRIVER))
    return table[["id", "model", "unit", "baseline"]].assign(
        **parts,
        driver=driver.where(explained, ""),
        support=driver.map(SUPPORT).fillna(""),
        untagged_is_larger=parts[UNTAGGED] > largest,
    )


AUDIT = Audit(
    "Finding what drives each score",
    ("help_parts", "help_drivers", "help_inputs"),
    run,
    needs=("contributions",),
    page="remedies",
)
