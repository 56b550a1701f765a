"""The variables of a chart that are known by name, with their labels, units and possible values."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf

from generator.sources.catalogue import SOURCES
from generator.study.schema import Study, humanise
from generator.study.sources import SignKind, Variable


@dataclass(frozen=True)
class Sign:
    """A sign is a variable of a chart. Readings outside `low` to `high` are impossible, and `names` are its aliases."""

    label: str
    unit: str = ""
    low: float = -inf
    high: float = inf
    names: tuple[str, ...] = ()
    kind: SignKind = "level"

    def with_settings(self, own: Variable) -> "Sign":
        """Returns the sign as a study's own settings change it."""
        # In another unit, the usual range means nothing.
        usual = (self.low, self.high) if own.unit in (None, self.unit) else (-inf, inf)
        low, high = sorted(own.range or usual)
        unit = self.unit if own.unit is None else own.unit
        return Sign(own.label or self.label, unit, low, high, (*own.names, *self.names), own.kind or self.kind)


# These have one unit the world over, but for Fahrenheit, which no reading in Celsius can be taken for.
BEDSIDE = {
    "heart_rate": Sign("Heart rate", "per minute", 10, 350, ("hr", "pulse", "pulse rate")),
    "systolic": Sign("Systolic pressure", "mmHg", 20, 350, ("sbp", "systolic bp", "systolic blood pressure")),
    "diastolic": Sign("Diastolic pressure", "mmHg", 5, 250, ("dbp", "diastolic bp", "diastolic blood pressure")),
    "mean_pressure": Sign("Mean arterial pressure", "mmHg", 10, 250, ("map", "mbp")),
    "breathing_rate": Sign("Breathing rate", "per minute", 1, 120, ("rr", "resp", "resp rate", "respiratory rate")),
    "spo2": Sign("Oxygen saturation", "%", 20, 100, ("o2 sat", "pulse oximetry")),
    "temperature": Sign("Temperature", "°C", 20, 45, ("temp", "body temperature")),
    "gcs": Sign("Coma score (GCS)", "", 3, 15, ("glasgow coma scale", "glasgow coma score")),
    "alertness": Sign("Alertness (0 alert to 4 unresponsive)", "", 0, 4, ("avpu", "acvpu")),
}


def name_key(name: str) -> str:
    """Returns a key that "Heart Rate", "heart_rate" and "HeartRate" share. A plus can tell tests apart, so it stays."""
    return re.sub(r"[\s_.-]+", "", name.casefold())


def signs_of(study: Study) -> dict[str, Sign]:
    """Returns the variables that the study's source knows, then those that the study adds."""
    source = SOURCES.get(study.data.source)
    signs = dict(getattr(source.reader, "SIGNS", BEDSIDE) if source else BEDSIDE)
    for written, own in study.vitals.variables.items():
        name = spellings(signs).get(name_key(written), written)
        signs[name] = sign_named(name, signs).with_settings(own)
        # A name that the study gives to one variable is no longer another's.
        taken = set(map(name_key, own.names))
        for other in signs.keys() - {name}:
            signs[other] = replace(signs[other], names=tuple(n for n in signs[other].names if name_key(n) not in taken))
    return signs


def spellings(signs: Mapping[str, Sign]) -> dict[str, str]:
    """Returns the variable that each `name_key` stands for."""
    own = {name_key(name): name for name in signs}
    return own | {name_key(other): name for name, sign in signs.items() for other in sign.names}


def sign_named(name: str, signs: Mapping[str, Sign]) -> Sign:
    return signs.get(name) or Sign(humanise(name))
