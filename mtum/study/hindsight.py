"""Doubt a correction for a column that may have been recorded after the offer.

Such a column differs between arms just as a confounder does, and correcting for it erases the
effect. No test tells the two apart, so this goes by what kind of column it is.
"""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from mtum.arrays import sample_rows
from mtum.inputs import Experiment, listing
from mtum.inputs.feature import as_typed
from mtum.inputs.names import as_number
from mtum.metrics.response import effect_table
from mtum.metrics.scores import Evaluator
from mtum.nuisance.assignment import resolve_assignment
from mtum.nuisance.dependence import label_p_value
from mtum.study.campaign import Campaign
from mtum.study.unlisted import LEVEL, is_filled, named_like_strata
from mtum.typing import Array

_BANDS = 12
_TESTED_ROWS = 50_000
# Codes for waves or sites are used about evenly. A count of visits has rare values.
_RAREST_CODE = 0.1
_FEWEST_MARKED = 20


def doubt_hindsight(
    campaign: Campaign, data: Experiment, eligible: Array, effects: pd.DataFrame, seed: int
) -> list[str]:
    """A sentence, if such columns predict the arm and ``effects`` depend on correcting for them.

    ``data`` holds only the odds that were given, and ``effects`` are on its outcome.
    """
    X, context = campaign.X, campaign.adjust_for
    context = X.iloc[:, :0] if context is None else context
    # Known odds leave a column no other reason to predict the arm.
    known = data.propensity is not None and data.propensity.ndim == 2
    suspects: dict[Hashable, pd.Series] = {
        **{k: each for k, each in X.items() if known or _marks_only_the_treated(each, data)},
        **{k: each for k, each in context.items() if known or not _like_a_design(each, data)},
    }
    if not suspects:
        return []
    X, context = (table.drop(columns=list(suspects), errors="ignore") for table in (X, context))
    plain = resolve_assignment(X, data, context, eligible, seed).data
    rows = sample_rows(len(plain), _TESTED_ROWS)
    sample, level = plain.take(rows), LEVEL / len(suspects)
    names = [
        k for k, each in suspects.items() if label_p_value(_bands(each.take(rows)), sample) < level
    ]
    if not names:
        return []
    without = effect_table(Evaluator(plain)).dropna()
    if ((effects["value"].reindex(without.index) - without["value"]).abs() <= without["se"]).all():
        return []
    movable = not known and not any(_marks_only_the_treated(suspects[k], data) for k in names)
    return [
        f"Correcting for {listing(names)} changes the answer. If that was recorded after the "
        "offer, leave it out. If it decided who got which offer, "
        f"{'move it to features= or ' * movable}give odds that reflect it in propensity=."
    ]


def _like_a_design(column: pd.Series, data: Experiment) -> bool:
    """Whether this is like a wave or a site, and not like a yes or no, a count or a measurement."""
    if named_like_strata(column.name):
        return True
    if not is_filled(column, data) or _marks_only_the_treated(column, data):
        return False
    sizes = as_typed(column).value_counts()
    if len(sizes) <= 2 and all(as_number(label) in (0, 1) for label in sizes.index):
        return False
    if sizes.index.dtype.kind not in "iuf":
        return True
    whole = not (sizes.index % 1).any()
    return whole and sizes.min() >= max(_RAREST_CODE * sizes.mean(), 2)


def _marks_only_the_treated(column: pd.Series, data: Experiment) -> bool:
    """Whether this is like "opened": one value throughout control, and others under an offer."""
    held = column.iloc[np.flatnonzero(data.arm == 0)]
    if any(part.nunique(dropna=False) > 1 for part in (held.head(100), held)):
        return False
    return bool((~column.isin(held.head(1))).sum() >= _FEWEST_MARKED)


def in_bands(column: pd.Series, n_bands: int) -> pd.Series:
    """Label a column of many numbers or dates by rank, and leave any other.

    Cuts at quantiles would put all of a column that is mostly zero in one band.
    """
    if column.dtype.kind not in "iufmM" or column.nunique() <= _BANDS:
        return column
    return np.ceil(column.rank(pct=True) * n_bands).astype("category")


def _bands(column: pd.Series) -> Array:
    return pd.factorize(in_bands(as_typed(column), _BANDS), use_na_sentinel=False)[0]
