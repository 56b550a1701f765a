"""A planted access gap: one group's recorded use and cost are lowered, while its illness is left alone."""

from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import Field, ValidationError

from generator.errors import InputError
from generator.io.text import read_text
from generator.study.settings import Section


class AccessGap(Section):
    """`factor` is the share of its care that the group still receives: 1 means no gap."""

    factor: float = Field(default=1.0, gt=0, le=1)
    seed: int = Field(default=0, ge=0)
    group: str = "Black"

    def apply(self, table: pd.DataFrame, *, race: str, counts: list[str], costs: list[str]) -> pd.DataFrame:
        """Each contact of the group is kept with probability `factor`, and its costs shrink to match."""
        affected = (table[race] == self.group).to_numpy()
        if not affected.any():
            raise InputError(f"data.access_gap: no patient's {race} is `{self.group}`; change its `group`.")
        kept = np.where(affected, self.factor, 1.0)
        random = np.random.default_rng(self.seed)
        thinned = {name: random.binomial(table[name].astype(int), kept).astype(float) for name in counts}
        return table.assign(**thinned, **{name: (table[name] * kept).round() for name in costs})


def read_access_gap(path: Path | None) -> AccessGap:
    if path is None:
        return AccessGap()
    try:
        return AccessGap.model_validate_json(read_text(path))
    except ValidationError as error:
        problems = [": ".join([*map(str, item["loc"]), item["msg"]]) for item in error.errors()]
    except InputError as error:
        problems = list(error.problems)
    raise InputError(*(f"data.access_gap: {path.name}: {problem}" for problem in problems))
