"""Who gets each arm, and what sets them apart, in words that name no customer."""

import numpy as np
import pandas as pd

from mtum.arrays import sample_rows
from mtum.inputs import FeatureEncoder
from mtum.inputs.feature import POOLED
from mtum.study.drift import FEWEST_CUSTOMERS
from mtum.typing import Array

# In standard deviations.
_NOTABLE_DIFFERENCE = 0.2
_MOST_TRAITS = 3
_MOST_ROWS = 50_000


def traits_by_arm(X: pd.DataFrame, arm: Array, n_arms: int) -> list[list[str]]:
    """For each arm, the features in which those who get it differ most from all customers.

    ``X`` must come from ``Population.features_of``, which hides rare labels.
    """
    if not X.shape[1]:
        return [[] for _ in range(n_arms)]
    rows = sample_rows(len(X), _MOST_ROWS)
    encoder, arm = FeatureEncoder(), arm[rows]
    design = encoder.expand(encoder.fit_transform(X.iloc[rows]))
    spread = np.where(np.ptp(design, axis=0) > 0, design.std(axis=0), np.inf)

    def traits(members: Array) -> list[str]:
        if members.sum() < FEWEST_CUSTOMERS:
            return []
        own = design[members].mean(axis=0)
        gaps = np.abs(own - design.mean(axis=0)) / spread
        notable = gaps > max(_NOTABLE_DIFFERENCE, 3 / np.sqrt(members.sum()))
        lines: dict[int, str] = {}
        for at in sorted(np.flatnonzero(notable), key=lambda at: -gaps[at]):
            j, name = encoder.design_columns[at]
            if not name.endswith(POOLED):
                feature = encoder.features[j]
                name = name.replace(f"{feature.name}=", f"{feature.name} is ", 1)
                lines.setdefault(j, _trait(name, feature.kind, design[:, at], own[at]))
        return list(lines.values())[:_MOST_TRAITS]

    return [traits(arm == code) for code in range(n_arms)]


def _trait(name: str, kind: str, column: Array, mean: float) -> str:
    if np.isin(column, (0, 1)).all() or kind == "category":
        return f"{name}: {mean:.0%}, against {column.mean():.0%} overall"
    if kind == "date":
        return f"{name}: {'later' if mean > column.mean() else 'earlier'} than most"
    places = int(np.clip(1 - np.floor(np.log10(column.std())), 0, 6))
    return f"{name}: {mean:,.{places}f} on average, against {column.mean():,.{places}f} overall"
