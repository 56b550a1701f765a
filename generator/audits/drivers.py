"""What drives the outcome, in each type of hospital? A network's second head, set against the recorded drivers."""

from typing import Any

import numpy as np
import pandas as pd

from generator.audits.common.breakdowns import fewest_people
from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.common.subgroups import Block, Partition, partitions, tabulate
from generator.core.decisions import ALPHA
from generator.core.tables import EVERYONE, stack
from generator.models.model import Model
from generator.models.neural.assembly import recorded_drivers
from generator.stats.contrasts import paired_difference
from generator.stats.significance import holm
from generator.study.schema import DRIVERS

# A group's own commonest driver is the guess once this many of its training patients had it. Otherwise everyone's is.
PEOPLE_FOR_A_GUESS = 20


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
    for judged, taught in zip(_divided(model, context, cases), _divided(model, context, model.trained), strict=True):
        shares += _shares(model, judged, recorded[cases], chances[cases])
        guesses = _commonest(taught, recorded[model.trained])
        accuracy.append(_accuracy(model, judged, recorded[cases], likely[cases], guesses))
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


def _divided(model: Model, context: AuditContext, rows: np.ndarray) -> list[Partition]:
    assert model.settings.driver is not None
    groups, site = list(context.study.groups), context.study.data.site
    by = model.settings.driver.by or (site if site in groups else groups[0])
    return [partition for partition in partitions(context.cohort, rows) if partition.name in (EVERYONE, by)]


def _commonest(taught: Partition, recorded: np.ndarray) -> np.ndarray:
    """For each cell. It comes from the training rows, since a guess must be made before the answers are seen."""
    cells, kinds = taught.cells, [recorded == code for code in range(len(DRIVERS))]
    totals = np.array([cells.total(kind.astype(float)) for kind in kinds])
    own = totals.argmax(axis=0)
    people = np.choose(own, [cells.persons(kind) for kind in kinds])
    return np.where(people >= PEOPLE_FOR_A_GUESS, own, totals.sum(axis=1).argmax())


def _shares(model: Model, partition: Partition, recorded: np.ndarray, chances: np.ndarray) -> list[Block]:
    """The recorded share of each driver, and the share that the head expected among the same patients."""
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


AUDIT = Audit(
    "Judging the likely drivers", ("likely_drivers", "driver_shares", "driver_accuracy"), run, page="remedies"
)
