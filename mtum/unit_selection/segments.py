"""Bounds for segments of customers, measured on held-out experimental rows."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mtum.arrays import picked, rows_by_code
from mtum.inputs import (
    Experiment,
    as_frame,
    as_series,
    listing,
    one_row_per_customer,
    read_experiment,
)
from mtum.inputs.columns import as_codes
from mtum.metrics.scores import doubly_robust_scores
from mtum.progress import progress
from mtum.typing import Arm, Array, ByArm, Column, Features
from mtum.unit_selection.benefit import Benefit, require_benefit
from mtum.unit_selection.customers import choose_offer, read_rates
from mtum.unit_selection.parameters import documented_rows
from mtum.unit_selection.sampling import (
    NoisyTerms,
    imbens_manski,
    rate_variance,
    require_probability,
)
from mtum.unit_selection.terms import floors_and_ceilings

MAX_SEGMENTS = 10_000


@one_row_per_customer
@documented_rows
def segment_bounds(
    benefit: Benefit,
    y: Column,
    treatment: Column,
    segments: Column = None,
    *,
    control: Arm,
    offer: Arm = None,
    outcomes: Features = None,
    propensity: ByArm = None,
    groups: Column = None,
    sample_weight: Column = None,
    counts: Column = None,
    confidence: float = 0.95,
) -> pd.DataFrame:
    """Bound each segment's mean benefit from experimental rows, allowing for estimation error.

    The rows must have played no part in choosing ``segments``, or in fitting the model behind
    ``outcomes``.

    Parameters
    ----------
    {benefit}
    y : array-like of shape (n_units,)
        A binary outcome.
    {treatment}
    segments : array-like of shape (n_units,), optional
        Each row's segment. Without it, all rows form one.
    {control, offer}
    outcomes : DataFrame of shape (n_units, n_arms), optional
        A model's response probabilities by arm, to tighten the bounds with covariates. The model
        picks the term that bounds each row and the experiment measures it, so the bounds stay
        valid however poor the model is.
    {propensity, groups, sample_weight, counts}
    confidence : float, default 0.95
        The chance that all the segments' intervals hold at once (a normal approximation).

    Returns
    -------
    bounds : DataFrame with a row per segment
        ``rows`` counts its customers. ``lower`` and ``upper`` are the estimated bounds. Only
        ``low`` to ``high`` allows for estimation error: it is the default interval of
        :meth:`BenefitBounds.interval`, with a Bonferroni correction over the segments.

    Examples
    --------
    >>> import mtum
    >>> from mtum.unit_selection import Benefit, segment_bounds
    >>> data = mtum.datasets.make_campaign(20_000, arms=["none", "email"])
    >>> benefit = Benefit(complier=40, always_taker=-1, never_taker=-1, defier=-60)
    >>> table = segment_bounds(benefit, data.y, data.treatment, data.X["channel"], control="none")
    >>> list(table.index), list(table.columns)
    (['app', 'store', 'web'], ['rows', 'lower', 'upper', 'low', 'high'])
    """
    require_benefit(benefit)
    require_probability(confidence, "confidence")
    data = read_experiment(
        y,
        treatment,
        control=control,
        propensity=propensity,
        groups=groups,
        sample_weight=sample_weight,
        segments=segments,
        outcomes=outcomes,
    )
    if data.levels is None:
        raise ValueError(
            "segment_bounds needs a binary outcome. Pass y > 0, or use multi_arm_bounds."
        )
    data = replace(data, y=(data.y == data.levels[1]).astype(float))
    offer = choose_offer(list(data.arms.names), control, offer)
    pair = [data.arms.names.index(offer), 0]
    codes, labels = _read_segments(segments, len(data))
    for arm in pair:
        _require_arm(data, arm, codes, labels)
    rates = None if outcomes is None else read_rates(as_frame(outcomes, "outcomes"), control, offer)
    weight = np.ones(len(data)) if data.weight is None else data.weight
    scores, unseen = _score_rows(data, weight, pair, codes, rates)

    floor_terms, ceiling_terms = floors_and_ceilings(benefit, 3)
    table = []
    for code, rows in enumerate(progress(rows_by_code(codes), "segments")):
        segment = _Segment(
            scores=scores[:, rows],
            share=weight[rows] / weight[rows].sum(),
            predicted=None if rates is None else rates[:, rows],
            clusters=None if data.groups is None else pd.factorize(data.groups[rows])[0],
            unseen_variance=unseen[code],
        )
        floors, ceilings = segment.measure(floor_terms), -segment.measure(-ceiling_terms)
        low, high = imbens_manski(floors, ceilings, (1 - confidence) / len(labels))
        # Estimates of bounds that nearly meet can cross.
        lower, upper = sorted([floors.values.max(), ceilings.values.min()])
        table.append((lower, upper, min(low, lower), max(high, upper)))
    ends = np.clip(table, min(benefit.payoffs), max(benefit.payoffs))
    result = pd.DataFrame(ends, index=labels, columns=["lower", "upper", "low", "high"])
    result.insert(0, "rows", np.bincount(codes))
    return result


@dataclass(frozen=True, eq=False)
class _Segment:
    """One segment's rows. ``scores`` and ``predicted`` estimate (1, mu1, mu0), a column a row."""

    scores: Array
    share: Array
    predicted: Array | None
    clusters: Array | None
    unseen_variance: Array

    def measure(self, floors: Array) -> NoisyTerms:
        """Estimate each floor's mean, and that of the floor which the model picks row by row."""
        by_row, slopes = floors @ self.scores, floors[:, 1:]
        if self.predicted is not None:
            chosen = floors[(floors @ self.predicted).argmax(axis=0)].T
            by_row = np.vstack([by_row, (chosen * self.scores).sum(axis=0)])
            slopes = np.vstack([slopes, chosen[1:] @ self.share])
        values = by_row @ self.share
        influence = (by_row - values[:, None]) * self.share
        if self.clusters is not None:
            totals = np.array([np.bincount(self.clusters, row) for row in influence])
            influence = totals * np.sqrt(totals.shape[1] / (totals.shape[1] - 1))
        covariance = influence @ influence.T + slopes * self.unseen_variance @ slopes.T
        return NoisyTerms(values, covariance)


def _score_rows(
    data: Experiment, weight: Array, pair: list[int], codes: Array, rates: Array | None
) -> tuple[Array, Array]:
    """Each row's doubly robust scores for (1, mu1, mu0), self-normalised within its segment.

    Also, by segment, the variance of mu1 and mu0 that a rare response does not show.
    """
    shape = (int(codes.max()) + 1, len(data.arms))
    cell = codes.astype(np.intp) * shape[1] + data.arm

    def totals(values: Array) -> Array:
        return np.bincount(cell, values, minlength=shape[0] * shape[1]).reshape(shape)

    received = data.received_propensity()
    inverse = weight / received
    mass = totals(inverse)
    received = received * (mass / np.bincount(codes, weight)[:, None]).ravel()[cell]
    baseline = np.zeros((len(data), shape[1]))
    if rates is not None:
        baseline[:, pair] = rates[1:].T
    mean_residual = totals(inverse * (data.y - picked(baseline, data.arm)))[:, pair] / mass[:, pair]
    baseline[:, pair] += mean_residual[codes]
    scores = doubly_robust_scores(replace(data, propensity=received), baseline)

    rate = totals(inverse * data.y)[:, pair] / mass[:, pair]
    size = mass[:, pair] ** 2 / totals(inverse**2)[:, pair]
    unseen = rate_variance(rate, size) - rate * (1 - rate) / size
    return np.vstack([np.ones(len(data)), scores[:, pair].T]), unseen


def _read_segments(segments: Column, n_rows: int) -> tuple[Array, pd.Index]:
    if segments is None:
        return np.zeros(n_rows, dtype=np.int16), pd.Index(["all"], name="segment")
    series = as_series(segments, "segments")
    codes, labels = as_codes(series, "segments", "Give those rows a label too.", sort=True)
    if len(labels) > MAX_SEGMENTS:
        raise ValueError(
            f"segments has {len(labels):,} distinct values; the limit is {MAX_SEGMENTS:,}. "
            "Group the values, as with pd.qcut."
        )
    return codes.astype(np.int16), labels.rename(series.name or "segment")


def _require_arm(data: Experiment, arm: int, codes: Array, labels: pd.Index) -> None:
    """Refuse a segment in which some rows could not get the arm, or too few did."""
    name = data.arms.names[arm]
    if data.possible is not None and (barred := ~data.possible[:, arm]).any():
        raise ValueError(
            f"arm {name!r} had no chance in {np.count_nonzero(barred):,} rows, in segments "
            f"[{listing(labels[np.unique(codes[barred])])}], so nothing shows how they respond to "
            "it. Leave those rows out."
        )
    present = codes[data.arm == arm].astype(np.intp)
    if data.groups is not None:
        present = np.unique(data.groups[data.arm == arm] * len(labels) + present) % len(labels)
    sizes = np.bincount(present, minlength=len(labels))
    if sizes.min() < 2:
        raise ValueError(
            f"segment {listing([labels[sizes.argmin()]])} has {sizes.min()} "
            f"{'rows' if data.groups is None else 'groups'} in arm {name!r}, "
            "too few for an interval. Merge it with a similar segment."
        )
