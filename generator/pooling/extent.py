"""Whether a pooled fault is every hospital's, and whose it is if not."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from generator.core.decisions import ALPHA
from generator.pooling.tables import Extent
from generator.stats.bands import Term
from generator.stats.meta_analysis import Heterogeneity, wald, weighted_mean

LEVEL_TO_DIFFER = 0.01
Errors = Mapping[str, Term]


def locate(errors: Errors, published: Sequence[str]) -> tuple[Extent, list[str]]:
    """Returns a fault's extent, and the hospitals that it is put down to.

    `errors` holds each hospital's error, which is above 0 in the fault's direction. Only a hospital that has
    `published` its figure is named.
    """
    if len(errors) < 2:
        return Extent.RESTS_ON_ONE, list(errors)
    mean = mean_of(errors)
    order = sorted(errors, key=lambda name: (mean.value - errors[name].value) / errors[name].error)
    # Each cut sets the worst few against the rest.
    cuts = [_contrast(errors, order[:size]) for size in range(1, len(order))]
    differ = _spread(errors).p < LEVEL_TO_DIFFER or cuts[0].p * len(errors) < ALPHA
    clearest = max(published, key=lambda name: errors[name].value / errors[name].error)
    worst = order[: 1 + int(np.argmax([cut.chi_square for cut in cuts]))] if differ else []
    at = [name for name in published if name in worst and _shows(errors[name], 2 * ALPHA)] or [clearest]
    # Once some hospitals are shown to be worse, it takes more to lay their fault on the others too.
    if _shows(mean_of(_without(errors, at)), LEVEL_TO_DIFFER if differ else 2 * ALPHA):
        return (Extent.UNEVEN, at) if differ else (Extent.SHARED, [])
    # A fault that shows only once another is allowed for is not seen in these figures, with or without a hospital.
    if not _shows(mean_of({name: errors[name] for name in at}), 2 * ALPHA):
        return Extent.SHARED, []
    return Extent.LOCAL if differ else Extent.RESTS_ON_ONE, at


def odd_one_out(estimates: Errors, published: Sequence[str]) -> str | None:
    """The one hospital that differs from the rest, if they are several and are not shown to differ among themselves."""
    if len(estimates) < 3:
        return None
    apart = [
        name
        for name in published
        if _contrast(estimates, [name]).p * len(estimates) < LEVEL_TO_DIFFER
        and _spread(_without(estimates, [name])).p >= LEVEL_TO_DIFFER
    ]
    return apart[0] if len(apart) == 1 else None


def mean_of(errors: Errors) -> Term:
    return weighted_mean(*_values_and_variances(errors))


def _spread(errors: Errors) -> Heterogeneity:
    return Heterogeneity.of(*_values_and_variances(errors))


def _values_and_variances(errors: Errors) -> tuple[np.ndarray, np.ndarray]:
    return np.array([own.value for own in errors.values()]), np.array([own.error**2 for own in errors.values()])


def _without(errors: Errors, names: Collection[str]) -> Errors:
    return {name: own for name, own in errors.items() if name not in names}


def _contrast(errors: Errors, some: Sequence[str]) -> Term:
    one, other = mean_of({name: errors[name] for name in some}), mean_of(_without(errors, some))
    return wald(one.value - other.value, one.error**2 + other.error**2)


def _shows(error: Term, level: float) -> bool:
    return error.value > 0 and error.p < level
