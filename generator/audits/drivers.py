"""What drives the outcome, in each type of hospital? A network's second head, set against the recorded drivers."""

from typing import Annotated, Any

import numpy as np
import pandas as pd

from generator.audits.common.breakdowns import fewest_people
from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.common.headcounts import headcounts
from generator.audits.common.subgroups import Block, Partition, partitions, tabulate
from generator.core import columns as kinds
from generator.core.columns import Count, Derived, Label, Limit, PairedGap, Rate, Restricted, Statistic, Verbatim
from generator.core.decisions import ALPHA, exceeds
from generator.core.tables import GROUP_KEYS, GroupRow, ModelRow, left_join, stack
from generator.models.model import Model
from generator.models.neural.assembly import recorded_drivers
from generator.stats.contrasts import paired_difference
from generator.stats.rounding import TYPICAL_INFLUENCE
from generator.stats.significance import holm
from generator.study.model_settings import DRIVERS

# A group's own commonest driver is the guess once this many of its training patients had it. Otherwise everyone's is.
PEOPLE_FOR_A_GUESS = 20
# A group's shares are shown together or not at all, since the others would give a hidden one away.
SHARES = kinds.enough("fewest_people")
# The guess is right as often as its driver occurs, so it is shown only where that share is.
ACCURACY = kinds.enough("fewest_people", "guessed_people")
GAIN = ACCURACY & kinds.enough("people_moved")


class LikelyDriver(ModelRow, table="likely_drivers"):
    """Each patient’s chance of each driver, should the outcome happen."""

    id: str
    driver: str
    clinical: float
    social: float
    both: float


class DriverRow(GroupRow):
    """The row is about one driver's share of a group. A subclass declares `share`, `low` and `high`."""

    driver: Label[str]
    majority: Annotated[bool, Derived(lambda table: table["low"] > 0.5)]
    exceeds: Annotated[str, Derived(exceeds(["model", "attribute", "driver"]))]


class DriverShare(DriverRow, table="driver_shares", public=True):
    """The recorded drivers in each group, and those that the model expected."""

    n: Annotated[float, Count(SHARES)]
    patients: Annotated[float, Count(SHARES)]
    share: Annotated[float, Rate("n", SHARES)]
    low: Limit
    high: Limit
    predicted: Annotated[float, Statistic("n", SHARES, TYPICAL_INFLUENCE)]
    predicted_low: Limit
    predicted_high: Limit
    fewest_people: Restricted[int]


class DriverAccuracy(GroupRow, table="driver_accuracy", public=True):
    """How often the model names the right driver, against a guess."""

    cases: Annotated[float, Count(kinds.GROUP_OUTCOMES)]
    n: Annotated[float, Count(ACCURACY)]
    accuracy: Annotated[float, Rate("n", ACCURACY)]
    low: Limit
    high: Limit
    guess: Annotated[str, Verbatim(ACCURACY, "")]
    guess_accuracy: Annotated[float, Rate("n", ACCURACY)]
    guess_low: Limit
    guess_high: Limit
    gain: Annotated[float, PairedGap("accuracy", "guess_accuracy", "n", GAIN)]
    gain_low: Limit
    gain_high: Limit
    direction: Annotated[int, Verbatim(GAIN, 0)]
    fewest_people: Restricted[int]
    people_moved: Restricted[int]


def run(context: AuditContext) -> list[pd.DataFrame]:
    models = [model for model in context.models.values() if model.settings.driver and model.numbered]
    if not models:
        raise CannotRun("It needs a network that learns what drove each outcome.", 'driver = { column = "driver" }')
    return list(map(stack, zip(*(_tables(model, context) for model in models), strict=True)))


def _tables(model: Model, context: AuditContext) -> list[pd.DataFrame]:
    network: Any = model.predictor
    chances, recorded = network.drivers(np.asarray(model.matrix)), recorded_drivers(context.cohort, model.settings)
    likely, cases = chances.argmax(axis=1), model.evaluated & model.outcome.event
    shares, accuracy = list[Block](), list[Block]()
    groups, site = list(context.study.groups), context.study.data.site
    assert model.settings.driver is not None
    by = model.settings.driver.by or (site if site in groups else groups[0])
    divisions = (partitions(context.cohort, rows, outcome=model.outcome, only=by) for rows in (cases, model.trained))
    for tested, trained in zip(*divisions, strict=True):
        shares += _shares(model, tested, recorded[cases], chances[cases])
        guesses = _commonest(trained, recorded[model.trained])
        accuracy.append(_accuracy(model, tested, recorded[cases], likely[cases], guesses))
    judgement = tabulate(accuracy)
    # Everyone is tested alone, and the groups as a family.
    p = judgement.pop("p").to_numpy()
    significant = np.append(p[0], holm(p[1:])) < ALPHA
    by_row = {"id": context.cohort.ids, "model": model.name, "driver": np.array(DRIVERS)[likely]}
    return [
        pd.DataFrame(by_row | dict(zip(DRIVERS, chances.T, strict=True))),
        tabulate(shares),
        judgement.assign(direction=np.where(significant, np.sign(judgement["gain"]), 0).astype(int)),
    ]


def _commonest(trained: Partition, recorded: np.ndarray) -> np.ndarray:
    """Returns each group's commonest driver in training, since a guess must be made before the answers are seen."""
    cells, masks = trained.cells, [recorded == code for code in range(len(DRIVERS))]
    totals = np.array([cells.total(mask.astype(float)) for mask in masks])
    own = totals.argmax(axis=0)
    people = np.choose(own, [cells.persons(mask) for mask in masks])
    return np.where(people >= PEOPLE_FOR_A_GUESS, own, totals.sum(axis=1).argmax())


def _shares(model: Model, partition: Partition, recorded: np.ndarray, chances: np.ndarray) -> list[Block]:
    """Returns the recorded share of each driver, and the share that the head expected among the same patients."""
    cells, labelled = partition.cells, recorded >= 0
    # A study may never use one of the three labels.
    fewest = fewest_people(cells, labelled, *(recorded == code for code in np.unique(recorded[labelled])))
    return [
        partition.block(
            model.name,
            driver=driver,
            n=cells.rows(labelled),
            patients=cells.rows(recorded == code),
            **cells.rate((recorded == code).astype(float), labelled.astype(float)).columns("share"),
            **cells.mean(chances[:, code], labelled.astype(float)).columns("predicted", "predicted_"),
            fewest_people=np.where(cells.rows(recorded == code) > 0, fewest, 0),
        )
        for code, driver in enumerate(DRIVERS)
    ]


def _accuracy(
    model: Model, partition: Partition, recorded: np.ndarray, likely: np.ndarray, guesses: np.ndarray
) -> Block:
    labelled, whole = recorded >= 0, partition.cells
    cells = whole.of(labelled)
    right, guessed = likely[labelled] == recorded[labelled], guesses[cells.codes] == recorded[labelled]
    gain, p = paired_difference(cells, right, guessed)
    return partition.block(
        model.name,
        cases=whole.rows(),
        n=cells.rows(),
        **cells.rate(right.astype(float)).columns("accuracy"),
        guess=np.array(DRIVERS, dtype=object)[guesses],
        **cells.rate(guessed.astype(float)).columns("guess_accuracy", "guess_"),
        **gain.columns("gain", "gain_"),
        p=p,
        fewest_people=fewest_people(cells, right, ~right, guessed, ~guessed),
        people_moved=cells.persons(right != guessed),
    )


def _with_guessed_people(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    shares = headcounts(context).rounder.borderline(context[DriverShare]).rename(columns={"driver": "guess"})
    return table.assign(guessed_people=left_join(table, shares, [*GROUP_KEYS, "guess"])["fewest_people"])


AUDIT = Audit(
    "Judging the likely drivers",
    (LikelyDriver, DriverShare, DriverAccuracy),
    run,
    page="remedies",
    for_public={DriverAccuracy: _with_guessed_people},
    flagged_outcomes=True,
)
