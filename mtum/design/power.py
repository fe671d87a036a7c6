"""How many rows an experiment needs."""

from collections.abc import Mapping
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from mtum.design.randomization import Shares, read_shares
from mtum.docstrings import documented
from mtum.inputs import Arms, as_numbers, listing
from mtum.inputs.options import require_number
from mtum.typing import Arm, Array

_TRIALS = 4_000
_MOST_ROWS = 1e12


@documented()
def sample_size(
    means: Mapping[Arm, float] | pd.DataFrame,
    *,
    control: Arm,
    sd: float | Mapping[Arm, float] | None = None,
    shares: Shares | None = None,
    segments: Mapping[Arm, float] | None = None,
    power: float = 0.8,
    alpha: float = 0.05,
    group_size: float = 1,
    icc: float | None = None,
) -> pd.Series:
    """Count the rows needed to detect each treatment's effect, or to show that personalising pays.

    Parameters
    ----------
    means : dict or DataFrame
        By arm name, the rate or mean amount that you expect, or the least worth detecting.
        A DataFrame with a row per segment asks about personalising: half of the rows choose each
        segment's highest arm, and the other half must show that this beats the best single arm.
        For churn, give the rates of staying. A model that must find the segments needs more rows.
    {control}
    sd : float or dict, optional
        For amounts, the outcome's standard deviation, for all arms or by arm. Without it the
        means are rates.
    shares : dict, optional
        By arm name, its share of the rows. Equal by default.
    segments : dict, optional
        By row of ``means``, that segment's share of the customers. Equal by default.
    power : float
        The chance of a significant result, for the treatment that is hardest to detect.
    alpha : float
        The two-sided chance of any false alarm. Bonferroni's rule divides it among treatments.
    group_size : float
        Rows per household or store, if whole groups get one arm. If sizes vary, give the size of
        the average row's group: the sum of the squared sizes over the number of rows.
    icc : float
        The correlation between two outcomes in one group.

    Returns
    -------
    rows : Series by arm name
        Pass it to :func:`randomize` as the shares.

    Examples
    --------
    >>> import pandas as pd
    >>> from mtum.design import sample_size
    >>> sample_size({"none": 0.10, "email": 0.12}, control="none").to_dict()
    {'none': 3841, 'email': 3841}
    >>> rates = pd.DataFrame({"none": [0.10, 0.12], "email": [0.14, 0.10]}, index=["new", "loyal"])
    >>> int(sample_size(rates, control="none").sum().round(-4))
    30000
    """
    require_number("power", power, 0.5, 0.99)
    require_number("alpha", alpha, 1e-9, 0.5)
    require_number("group_size", group_size, 1, np.inf)
    require_number("icc", icc or 0, 0, 1)
    if (group_size > 1 and icc is None) or (group_size == 1 and icc):
        raise ValueError("Give both group_size and icc, the correlation of outcomes in a group.")
    if not hasattr(means, "keys") or len(means.keys()) < 2:
        raise ValueError("means must name two arms or more, such as {'none': 0.1, 'email': 0.12}.")
    table = means if isinstance(means, pd.DataFrame) else pd.DataFrame([dict(means)])
    if segments is not None and len(table) < 2:
        raise ValueError("With segments, means must be a DataFrame with a row per segment.")
    Arms(tuple(table)).require_known([control], "control")
    arms = Arms((control, *(name for name in table if name != control)))
    mean = arms.columns(table, "means")
    share = _by_name(read_shares(dict.fromkeys(table, 1) if shares is None else shares), arms)
    if sd is None:
        if mean.min() <= 0 or mean.max() >= 1:
            raise ValueError("Rates lie between 0 and 1: write 12% as 0.12. For amounts, pass sd=.")
        variance = mean * (1 - mean)
    else:
        spread = _by_name(sd if hasattr(sd, "keys") else dict.fromkeys(table, sd), arms, "sd")
        if spread.min() <= 0:
            raise ValueError(f"sd={sd!r} must be positive. Take it from last period's outcomes.")
        variance = np.broadcast_to(spread**2, mean.shape)
    z = ndtri(1 - alpha / 2 / (1 if len(table) > 1 else len(arms) - 1))
    if len(table) > 1:
        size = np.full(len(table), 1 / len(table))
        if segments is not None:
            size = _by_name(read_shares(segments, "segments"), Arms(tuple(table.index)), "segments")
        total = _to_personalise(mean, variance / np.outer(size, share), size, power, z)
    else:
        total = _to_detect(mean[0], variance[0], share, arms, sd is None, power, z)
    # Estimating the spread, of amounts or between groups, costs the smallest arm a few more.
    extra = z**2 / 2 + 1 if group_size > 1 else 0 if sd is None else z**2 / 4
    units = total * (1 + (group_size - 1) * (icc or 0)) / group_size + extra / share.min()
    rows = np.round(np.ceil(units * share) * group_size).astype(int)
    return pd.Series(rows, pd.Index(arms.names, name="arm", tupleize_cols=False), name="rows")


def _by_name(values: Any, arms: Arms, what: str = "shares") -> Array:
    if set(names := list(values.keys())) != set(arms.names):
        raise ValueError(f"{what} must name {listing(arms.names)}, not {listing(names)}.")
    return as_numbers([values[name] for name in arms.names], what)


def _to_detect(
    mean: Array, variance: Array, share: Array, arms: Arms, rates: bool, power: float, z: float
) -> float:
    """n = ((z_alpha * sd under no effect + z_power * sd under the effect) / effect) squared."""
    effect = mean[1:] - mean[0]
    if same := list(compress(arms.treatments, effect**2 < variance[0] / _MOST_ROWS)):
        raise ValueError(
            f"{listing(same)} has the control's mean, and no sample detects an effect of zero. "
            "Give it the smallest effect that would matter."
        )
    spread = null = np.sqrt(variance[1:] / share[1:] + variance[0] / share[0])
    if rates:
        pooled = (share[0] * mean[0] + share[1:] * mean[1:]) / (share[0] + share[1:])
        null = np.sqrt(pooled * (1 - pooled) * (1 / share[0] + 1 / share[1:]))
    return float((((z * null + ndtri(power) * spread) / effect) ** 2).max())


def _to_personalise(mean: Array, variance: Array, size: Array, power: float, z: float) -> float:
    """Solve for the power of choosing on one half and testing on the other, by simulation."""
    noise = np.random.default_rng(0).normal(size=(_TRIALS, *mean.shape))
    segment = np.arange(len(mean))

    def shortfall(log_rows: float) -> float:
        error = variance / (np.exp(log_rows) / 2)
        seen = mean + noise * np.sqrt(error)
        rule, single = seen.argmax(axis=2), (size @ seen).argmax(axis=1)[:, None]
        gain = (mean[segment, rule] - mean[segment, single]) @ size
        doubt = ((error[segment, rule] + error[segment, single]) * (rule != single)) @ size**2
        return float(np.mean(ndtr(gain / np.sqrt(doubt + 1e-300) - z) * (doubt > 0)) - power)

    if shortfall(np.log(_MOST_ROWS)) < 0:
        raise ValueError(
            "One arm is best in every segment, so no sample shows that personalising pays. "
            "If arms differ in cost, give net values, with sd=."
        )
    return float(np.exp(brentq(shortfall, -30, np.log(_MOST_ROWS), xtol=1e-3)))
