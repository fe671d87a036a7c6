"""Quick tests of whether any column predicts the arm better than given propensities do.

All are score tests on the residuals 1{arm = k} - e_k, which under the propensities e have mean
zero whatever the columns hold. Four kinds of pattern are looked for:

- linear trends, all at once, by a chi-squared test (Hansen and Bowers 2008);
- squares and products of two columns, by Bernstein's bound on the largest;
- bands of each column, by exact binomial tails, which see steps and rare categories;
- columns of labels, by whether residuals agree between rows that share a label.

Bonferroni's rule joins them, and groups inflate each variance by their design effect. Every
approximation errs toward a larger p-value, so a randomized trial seldom fails.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import betainc, chdtrc

from mtum.inputs import Experiment
from mtum.nuisance.covariates import Columns, Labels, joint_design
from mtum.typing import Array

# At most about this share of randomized trials is given a correction that it does not need.
LEVEL = 0.01
# What this many rows cannot reveal is negligible, and more would cost time and memory.
_TESTED_ROWS = 250_000
# Features are standardised and capped here, so that a few outliers cannot decide the test.
_CAP = 2.5
_BANDS = 10
# Pairs of columns cost quadratic time, so wide tables have only this many tested jointly.
_MOST_JOINT = 64
# The normal approximation needs about this many rows of an arm behind a term.
_FEWEST = 5
_CHUNK = 4_096
# A column whose deviation is this many times the range of its middle 90% has wild values.
_WILD = 50
# Squares of larger numbers, or of their reciprocals, do not fit in single precision.
_HUGE = 1e14


def covariate_p_value(
    tables: list[Columns], data: Experiment, propensity: Array | None = None
) -> float:
    """Test that, given every column, arms follow ``propensity`` (by default, their shares)."""
    if len(data) > _TESTED_ROWS:
        chance = np.full(len(data.arms), _TESTED_ROWS / len(data))
        if propensity is None:
            # Small arms are kept whole, as they limit the power.
            chance = _TESTED_ROWS / len(data.arms) / data.counts
        rows = np.flatnonzero(np.random.default_rng(0).random(len(data)) < chance[data.arm])
        tables, data = [table.take(rows) for table in tables], data.take(rows)
        propensity = None if propensity is None else propensity[rows]
    by_label = most_telling([each for table in tables for each in table.labels], data, propensity)
    design = joint_design(tables)
    p_values = [by_label[0], dependence_p_value(design.numbers, data, propensity)]
    if crowded := list(design.labels.T):
        # At worst, the rows of a group all share their label and arm.
        sizes = 1 if data.groups is None else np.bincount(data.groups)[data.groups].mean()
        inflation = np.full(len(crowded), sizes)
        width = int(np.max(crowded)) + 1
        p_values.append(3 * _band_test(crowded, width, data, propensity, inflation)[0])
    return min(p_values)


def most_telling(
    columns: list[Labels], data: Experiment, propensity: Array | None
) -> tuple[float, Labels | None]:
    """The column whose labels best predict the arm, beyond any smooth trend, and its p-value."""
    if not columns:
        return 1.0, None
    residual = _whitened(_residuals(data, propensity))
    tests = [
        _agreement(
            each.codes, _detrended(residual, each.codes) if each.ordered else residual, data.groups
        )
        for each in columns
    ]
    best = min(range(len(columns)), key=lambda j: (tests[j][0], -tests[j][1]))
    return min(1.0, 3 * len(columns) * tests[best][0]), columns[best]


def label_p_value(codes: Array, data: Experiment) -> float:
    """Test that the arms' shares differ across these labels no more than the propensities say."""
    if data.propensity is None or data.propensity.ndim == 2:
        residual = _residuals(data, data.propensity)
    else:
        received = data.arm == np.arange(len(data.arms))[:, None]
        residual = _centred(received / data.propensity - 1, data)
    return _agreement(codes, _whitened(residual), data.groups)[0]


def dependence_p_value(design: Array, data: Experiment, propensity: Array | None = None) -> float:
    """The tests of trends, products and bands, on a numeric design matrix."""
    scaled = _standardise(design)
    if not scaled.size:
        return 1.0
    residual = _residuals(data, propensity).astype(np.float32)
    inflation = _design_effects(scaled, residual, data.groups)
    bands = (((row + _CAP) * (0.999 * _BANDS / (2 * _CAP))).astype(np.int16) for row in scaled)
    by_band, off_mode = _band_test(bands, _BANDS, data, propensity, inflation)

    usable = np.flatnonzero(off_mode * data.shares.min() >= _FEWEST)
    usable = usable[:: max(1, -(-len(usable) // _MOST_JOINT))]
    if len(usable) < len(scaled):
        scaled, inflation = scaled[usable], inflation[usable]
    by_moment = _moment_tests(scaled, residual, data, inflation) if len(usable) else (1.0, 1.0)
    return min(1.0, 3 * min(by_band, *by_moment))


def _residuals(data: Experiment, propensity: Array | None) -> Array:
    """Shape (n_arms, n_rows)."""
    expected = data.shares[:, None] if propensity is None else propensity.T
    return _centred((data.arm == np.arange(len(data.arms))[:, None]) - expected, data)


def _centred(residual: Array, data: Experiment) -> Array:
    if data.weight is not None:
        residual *= data.weight / data.weight.mean()
    return residual - residual.mean(axis=1, keepdims=True)


def _whitened(residual: Array) -> Array:
    """Uncorrelated combinations of the arms' residuals, each with variance 1."""
    values, vectors = np.linalg.eigh(residual @ residual.T / residual.shape[1])
    kept = values > 1e-9
    return (vectors[:, kept] / np.sqrt(values[kept])).T @ residual


def _detrended(residual: Array, codes: Array) -> Array:
    """Take off a cubic in the labels' ranks."""
    sizes = np.bincount(codes)
    basis = np.vander((sizes.cumsum() - sizes / 2) / len(codes) - 0.5, 4)
    totals = np.array([np.bincount(codes, row) for row in residual]).reshape(-1, len(sizes))
    fit = np.linalg.lstsq((basis.T * sizes) @ basis, (totals @ basis).T)[0]
    return residual - (basis @ fit).T[:, codes]


def _agreement(codes: Array, residual: Array, groups: Array | None) -> tuple[float, float]:
    """Sum the products of residuals over pairs that share a label. Return a p-value and z.

    This is Pearson's chi-squared without each row's product with itself, which rules it when
    labels are many or an arm is rare. The tail is that of a chi-squared with the same skew.
    """
    if groups is not None:
        # Rows of one group agree anyway, so they count as one.
        unit, keys = pd.factorize(groups * (codes.max() + 1) + codes)
        codes = keys % (codes.max() + 1)
        residual = np.array([np.bincount(unit, row) for row in residual]).reshape(-1, len(keys))
    n, width = np.maximum(np.bincount(codes), 1), len(residual)
    own = (residual**2).sum(axis=0)
    squares = np.bincount(codes, own)
    total = ((sum(np.bincount(codes, row) ** 2 for row in residual) - squares) / n).sum()
    variance = 2 * ((squares**2 - np.bincount(codes, own**2)) / n**2).sum() / max(width, 1)
    if variance <= 1e-9:
        return 1.0, 0.0
    unit_variance = own.mean() / width
    skew = ((residual**2 * residual).mean(axis=1) ** 2).sum() / unit_variance**3
    third = (8 * width * (n - 1) * (n - 2) / n**2 + 4 * skew * (n - 1) / n**2).sum()
    df = min(8 * (2 * width * (1 - 1 / n).sum()) ** 3 / max(third, 1e-9) ** 2, 1e6)
    z = total / np.sqrt(variance)
    return float(chdtrc(df, max(df + z * np.sqrt(2 * df), 0))), float(z)


def _standardise(design: Array) -> Array:
    """The columns that vary, one per row of the result."""
    scaled = np.empty(design.shape[::-1], dtype=np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        for start in range(0, len(design), _CHUNK):
            # Subtracting first keeps the digits that single precision would lose.
            scaled[:, start : start + _CHUNK] = (design[start : start + _CHUNK] - design[0]).T
        scaled -= scaled.mean(axis=1, keepdims=True)
        spread = np.sqrt(np.vecdot(scaled, scaled) / len(design))
    sample = np.sort(design[:: 1 + len(design) // _CHUNK], axis=0)
    low, high = sample[len(sample) // 20], sample[-1 - len(sample) // 20]
    bulk = np.where(low < high, high - low, np.inf)
    for j in np.flatnonzero(~((spread > 1 / _HUGE) & (spread < np.minimum(_WILD * bulk, _HUGE)))):
        column = design[:, j]
        # A code such as 999999 would squeeze all real values into one band, hiding their pattern.
        if column.std() > _WILD * bulk[j]:
            column = column.clip(low[j] - bulk[j], high[j] + bulk[j])
        column = column - column[0]
        spread[j] = column.any()
        scaled[j] = (column - column.mean()) / (column.std() or 1)
    if not spread.all():
        scaled, spread = scaled[spread > 0], spread[spread > 0]
    scaled /= spread[:, None]
    return np.clip(scaled, -_CAP, _CAP, out=scaled)


def _design_effects(scaled: Array, residual: Array, groups: Array | None) -> Array:
    """How much groups inflate the variance of each column's scores; never below 1."""
    inflation = np.ones(len(scaled))
    if groups is None:
        return inflation
    rows = np.arange(len(groups))
    share = np.bincount(groups) / len(groups)
    for terms in (scaled, scaled**2):
        terms = np.ascontiguousarray((terms - terms.mean(axis=1, keepdims=True)).T)
        for arm_residual in residual:
            totals = sparse.csr_array((arm_residual, (groups, rows))) @ terms
            totals -= np.outer(share, totals.sum(axis=0))
            # Few groups pin a variance down badly, so lean toward a larger one.
            clustered = (totals**2).sum(axis=0) * (1 + 10 / len(share))
            independent = arm_residual**2 @ terms**2
            inflation = np.maximum(inflation, clustered / np.maximum(independent, 1e-6 * len(rows)))
    return inflation


def _band_test(
    bands: Iterable[Array], width: int, data: Experiment, propensity: Array | None, inflation: Array
) -> tuple[float, Array]:
    """Binomial tails for every arm in every band, and each column's rows outside its fullest."""
    n_arms = len(data.arms)
    shape = (len(inflation), n_arms, width)
    counts, observed, squares, expected = (np.zeros(shape) for _ in range(4))
    offset = (data.arm * width).astype(np.int16)
    weight = 1.0 if data.weight is None else data.weight
    for j, band in enumerate(bands):
        cell = band + offset
        counts[j].flat = np.bincount(cell, minlength=counts[j].size)
        if data.weight is not None:
            observed[j].flat = np.bincount(cell, data.weight, counts[j].size)
            squares[j].flat = np.bincount(cell, data.weight**2, counts[j].size)
        if propensity is not None:
            expected[j] = [np.bincount(band, chance * weight, width) for chance in propensity.T]
    if data.weight is None:
        observed = squares = counts
    size = observed.sum(axis=1, keepdims=True)
    filled = np.broadcast_to(size > 0, shape)
    with np.errstate(invalid="ignore"):
        chance = data.shares[:, None] if propensity is None else expected / size
        row_weight = np.nan_to_num(squares / observed).max(axis=1, keepdims=True)
        unit = row_weight * inflation[:, None, None]
        hits, misses = observed / unit, (size - observed) / unit
    chance = np.clip(chance, 0, 1)
    high = np.where(hits > 0, betainc(hits, misses + 1, chance), 1)
    low = np.where(misses > 0, betainc(misses, hits + 1, 1 - chance), 1)
    p_value = 2 * np.minimum(high, low)[filled].min() * filled.sum()
    return float(p_value), len(data) - counts.sum(axis=1).max(axis=1)


def _moment_tests(
    scaled: Array, residual: Array, data: Experiment, inflation: Array
) -> tuple[float, float]:
    """P-values for the linear trends together, and for the strongest square or product."""
    n_rows, n_arms = len(data), len(data.arms)
    mean = scaled.mean(axis=1, keepdims=True)
    gram, fourth = np.zeros((2, len(scaled), len(scaled)))
    linear = np.zeros((len(scaled), n_arms))
    products = np.zeros((n_arms, *gram.shape))
    emphasis = None if data.weight is None else data.weight / np.sqrt(np.mean(data.weight**2))
    for start in range(0, n_rows, _CHUNK):
        rows = slice(start, start + _CHUNK)
        block = scaled[:, rows] - mean
        linear += block @ residual[:, rows].T
        for k in range(1, n_arms):
            products[k] += (block * residual[k, rows]) @ block.T
        weighted = block if emphasis is None else block * emphasis[rows].astype(np.float32)
        gram += weighted @ weighted.T
        squared = weighted * block
        fourth += squared @ (block * weighted).T
    products[0] = -products.sum(axis=0)
    arm_covariance = (residual @ residual.T).astype(float) / n_rows

    values, vectors = np.linalg.eigh(gram)
    kept = values > 1e-4 * values.max()
    whitened = (vectors[:, kept] / np.sqrt(values[kept])).T @ linear[:, 1:]
    chi2 = np.sum(whitened @ np.linalg.pinv(arm_covariance[1:, 1:]) * whitened) / inflation.max()

    # Bernstein's bound, because products have heavier tails than the normal.
    spread = np.maximum(fourth - gram**2 / n_rows, 0) * np.maximum.outer(inflation, inflation)
    variance = np.diag(arm_covariance)[:, None, None] * spread
    exponent = products**2 / (2 * variance + 2 * np.abs(products) * inflation.max() + 1e-9)
    by_product = n_arms * len(scaled) * (len(scaled) + 1) * np.exp(-exponent.max())
    return float(chdtrc(whitened.size, chi2)), float(by_product)
