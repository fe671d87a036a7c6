"""Draw each unit's arm."""

import zlib
from collections.abc import Hashable, Mapping, Sequence
from numbers import Real

import numpy as np
import pandas as pd

from mtum.inputs import as_frame, as_numbers, listing
from mtum.inputs.counts import row_codes
from mtum.inputs.experiment import read_groups
from mtum.inputs.names import find_column
from mtum.inputs.options import require_number
from mtum.typing import Arm, Features

Shares = Mapping[Arm, float] | Sequence[Arm]


def randomize(
    table: Features,
    shares: Shares,
    strata: Hashable | list[Hashable] | None = None,
    groups: Hashable | None = None,
    *,
    random_state: int = 0,
) -> pd.DataFrame:
    """Assign arms at random, in the given shares.

    Every row has exactly those chances. In each stratum, an arm's count of rows (or of groups)
    is within one of its share.

    Parameters
    ----------
    table : DataFrame
        A row per unit.
    shares : dict, Series or list
        By arm name, its share or any proportional number, such as the result of
        :func:`sample_size`. A list of names gives equal shares; if they are all positive
        numbers, use a dict.
    strata : column name or list of names, optional
        Columns of labels to balance the arms within. A gap is a label like any other.
    groups : column name, optional
        Rows with the same value, such as a household, get the same arm.
    random_state : int
        Seeds the draw, together with the arms' names. Change it to draw the same arms afresh.

    Returns
    -------
    assignment : DataFrame of shape (n_units, 2)
        ``arm``, and ``propensity``, the chance of that arm, on the index of the table.

    Examples
    --------
    >>> import mtum
    >>> customers = mtum.datasets.make_campaign(1_000).X
    >>> drawn = mtum.design.randomize(customers, {"none": 0.2, "email": 0.8})
    >>> drawn.value_counts().to_dict()
    {('email', 0.8): 800, ('none', 0.2): 200}
    """
    frame, chances = as_frame(table, "table"), read_shares(shares)
    require_number("random_state", random_state, 0, np.inf, whole=True)
    unit, stratum = np.arange(len(frame)), np.zeros(len(frame), dtype=np.intp)
    if groups is not None:
        unit = read_groups(find_column(frame, groups, "groups"))
    given = strata if isinstance(strata, list | tuple | pd.Index) else [strata]
    names = [] if strata is None else [find_column(frame, name, "strata").name for name in given]
    if names:
        stratum = row_codes(frame[list(dict.fromkeys(names))])
    of_unit = np.zeros(unit.max(initial=-1) + 1, dtype=np.intp)
    of_unit[unit] = stratum
    if len(of_unit) < len(chances):
        raise ValueError(
            f"{len(chances)} arms cannot be shared among {len(of_unit)} "
            f"{'rows' if groups is None else f'values of {groups!r}'}. Use more, or fewer arms."
        )
    if split := len(np.unique(unit[of_unit[unit] != stratum])):
        raise ValueError(
            f"{split:,} values of {groups!r} lie in several strata of {listing(names)}. A group "
            "gets one arm, so stratify by columns that its members share."
        )
    rng = np.random.default_rng([random_state, zlib.crc32(repr(list(chances.index)).encode())])
    order, size = rng.permutation(len(of_unit)), np.bincount(of_unit)
    order = order[np.argsort(of_unit[order], kind="stable")]
    rank = np.empty(len(order))
    rank[order] = np.arange(len(order))
    # Evenly spaced points from a random start: each is uniform, and together they fill the shares.
    start = rng.random(len(size)) - (np.cumsum(size) - size)
    point = (rank + start[of_unit]) / size[of_unit]
    arm = np.searchsorted(chances.cumsum().to_numpy()[:-1], point, side="right")[unit]
    drawn = {"arm": chances.index.take(arm), "propensity": chances.to_numpy()[arm]}
    return pd.DataFrame(drawn, index=frame.index)


def read_shares(shares: Shares, name: str = "shares") -> pd.Series:
    """Positive numbers by name, scaled to sum to 1."""
    by_name: dict[Arm, float] = dict(shares) if hasattr(shares, "keys") else {}  # type: ignore
    # Positive numbers in a list could be names or shares.
    if not by_name and pd.api.types.is_list_like(shares) and len(set(shares)) == len(shares):
        numbers = all(isinstance(each, Real) and each > 0 for each in shares)
        by_name = {} if numbers else dict.fromkeys(shares, 1.0)
    sizes = as_numbers(list(by_name.values()), name)
    if len(sizes) < 2 or sizes.min() <= 0:
        raise ValueError(
            f"{name} must give two or more names a positive number each, such as "
            f"{{'none': 0.2, 'email': 0.8}}, but is {shares!r}."
        )
    if sizes.max() < 1 and abs(sizes.sum() - 1) > 0.02:
        raise ValueError(f"{name} add up to {sizes.sum():g}, not 1. Is one of them left out?")
    return pd.Series(sizes / sizes.sum(), index=list(by_name))
