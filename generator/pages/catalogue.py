"""Every kind of page, in the order of the navigation."""

from generator.disclosure import Edition
from generator.pages import (
    alerts,
    allocation,
    care,
    charting,
    comparison,
    drift,
    drivers,
    evidence,
    follow_up,
    hidden_groups,
    label_choice,
    methods,
    model_cards,
    overview,
    points,
    population,
    remedies,
    risk_domains,
    summary,
    threshold,
    training_data,
)
from generator.pages.conclusions import headlines
from generator.pages.own_pages import own_pages
from generator.pages.patients import index as patient_index
from generator.pages.site import Site
from generator.workers import Workers

KINDS = (
    overview.KIND,
    summary.KIND,
    population.KIND,
    points.KIND,
    threshold.KIND,
    alerts.KIND,
    follow_up.KIND,
    care.KIND,
    hidden_groups.KIND,
    charting.KIND,
    drift.KIND,
    remedies.KIND,
    patient_index.KIND,
    comparison.KIND,
    label_choice.KIND,
    training_data.KIND,
    allocation.KIND,
    risk_domains.KIND,
    drivers.KIND,
    model_cards.KIND,
    evidence.KIND,
    methods.KIND,
)


def site_of(edition: Edition, workers: Workers | None = None) -> Site:
    return Site(edition, KINDS + own_pages(edition.study), headlines, workers=workers or Workers())
