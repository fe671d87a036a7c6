"""Hansen and Bowers' test of all features at once."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import chdtrc

from mtum.arrays import one_of_each
from mtum.balance.sample import read_sample
from mtum.docstrings import documented
from mtum.inputs.experiment import read_groups
from mtum.typing import Arm, Array, Column, Features

# A direction with less than this share of a feature's variance is rounding error.
_RANK_TOLERANCE = 1e-10


@documented()
def omnibus_test(
    X: Features,
    treatment: Column,
    control: Arm = None,
    strata: Column = None,
    *,
    groups: Column = None,
) -> pd.DataFrame:
    """Test whether each treatment differs from control by more than randomizing would allow.

    The test sees differences in means. To test for other shapes, add squares or bands to X.

    Parameters
    ----------
    X : array-like of shape (n_units, n_features)
        Text gets an indicator per category, and gaps an indicator of their own.
    {treatment, control}
    strata : array-like of shape (n_units,), optional
        Blocks within which arms were assigned. One that lacks either arm counts for nothing.
    groups : array-like of shape (n_units,), optional
        Households or other clusters. If each has one arm, their totals and sizes are tested.
        If some span arms or strata, rows are tested with a cluster-robust covariance.

    Returns
    -------
    table : DataFrame
        A row per treatment: ``chi2``, ``df`` and ``p_value``. The p-values are not adjusted
        for the number of treatments.

    Examples
    --------
    >>> import mtum
    >>> data = mtum.datasets.make_campaign(2_000, confounding=1)
    >>> table = mtum.balance.omnibus_test(data.X, data.treatment, control="none")
    >>> (table["p_value"] < 0.001).to_dict()
    {'email': True, 'voucher': True}
    """
    found = read_sample(X, treatment, control, groups, strata=strata)
    arms, arm, cluster = found.data.arms, found.data.arm, found.data.groups
    stratum = np.zeros_like(arm) if strata is None else read_groups(strata, "strata")
    design = found.design - found.design[0]
    if cluster is not None:
        member = one_of_each(cluster)
        if found.data.clustered and np.all(stratum[member][cluster] == stratum):
            design = np.column_stack([_totals(design, cluster), np.bincount(cluster)])
            design -= design[0]
            arm, stratum, cluster = arm[member], stratum[member], None

    results = []
    for code, name in enumerate(arms.treatments, start=1):
        rows = (arm == 0) | (arm == code)
        treated, block = arm[rows] == code, stratum[rows]
        if not np.any(np.bincount(block, treated) * np.bincount(block, ~treated)):
            raise ValueError(
                f"No stratum holds both {name!r} and {arms.control!r}, so they cannot be "
                "compared within strata. Pass coarser strata, or none."
            )
        results.append(
            _hansen_bowers(design[rows], treated, block, None if cluster is None else cluster[rows])
        )
    index = pd.Index(list(arms.treatments), name="treatment")
    return pd.DataFrame(results, index=index, columns=["chi2", "df", "p_value"])


def _hansen_bowers(
    design: Array, treated: Array, stratum: Array, cluster: Array | None
) -> tuple[float, int, float]:
    size = np.maximum(np.bincount(stratum), 1)
    share = np.bincount(stratum, treated) / size
    scale = np.sqrt(np.einsum("ij,ij->j", design, design) / len(design))
    means = _totals(design, stratum) / size[:, None]
    design -= means if len(size) == 1 else means[stratum]
    surprise = treated - share[stratum]
    difference = surprise @ design
    if cluster is None:
        design *= np.sqrt(share * (1 - share) * size / np.maximum(size - 1, 1))[stratum, None]
    else:
        design = _totals(design * surprise[:, None], cluster)

    scale[scale == 0] = 1
    values, vectors = np.linalg.eigh(design.T @ design / np.outer(scale, scale))
    kept = values > _RANK_TOLERANCE * max(values.max(), 1)
    chi2 = float(np.sum(((difference / scale) @ vectors[:, kept]) ** 2 / values[kept]))
    df = int(kept.sum())
    return chi2, df, float(chdtrc(df, chi2)) if df else 1.0


def _totals(design: Array, codes: Array) -> Array:
    if not codes.any():
        return design.sum(axis=0, keepdims=True)
    return sparse.csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1))) @ design
