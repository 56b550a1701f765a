"""The sentences on a patient's page that split the score into parts and name a kind of help."""

from functools import cache

import numpy as np
from markupsafe import Markup

from generator.core import formats
from generator.pages.patient_columns import PatientTables, multipliers
from generator.pages.site import Site

DOMAINS = ("clinical", "social", "access")


def help_sentences(site: Site, patients: PatientTables) -> list[str]:
    """There are only a few different sentences, so each is rendered once and the parts are filled in."""
    if not site.has("help"):
        return [""] * len(patients.predictions)
    parts = site.table("help_parts").iloc[patients.predictions.index]
    keys = (parts[name].tolist() for name in ("model", "driver", "support", "untagged_is_larger"))
    say, in_odds = site.sentences("help"), (parts["unit"] == "log-odds").any()
    sizes = parts[list(DOMAINS)].fillna(0).to_numpy()
    texts = (multipliers(sizes) if in_odds else np.vectorize(formats.points)(sizes)).tolist()
    split = str(say.patient_parts(DOMAINS, in_odds))
    sentences = map(cache(say.for_patient), *keys)
    return [text and Markup("".join((text, split.format(*own)))) for text, own in zip(sentences, texts, strict=True)]
