"""How strong an unrecorded confounder must be to erase an effect (Cinelli and Hazlett, 2020)."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from mtum.arrays import group_totals
from mtum.docstrings import documented
from mtum.inputs import FeatureEncoder, listing, one_row_per_customer, read_experiment
from mtum.metrics.scores import Evaluator
from mtum.typing import Arm, Array, Column, Features

_MULTIPLES = np.geomspace(1e-3, 1e4, 3_000)[:, None]


@dataclass(frozen=True, repr=False, eq=False)
class Sensitivity:
    """The result of :func:`sensitivity`. It prints as one sentence per treatment.

    Attributes
    ----------
    table : DataFrame by treatment
        The regression's ``effect`` and ``se``. ``robustness`` is the share of the residual
        variance, of both the arm and the outcome, that a confounder must explain to erase the
        effect. ``robustness_of_interval`` is the share that brings its 95% interval to zero.
    benchmarks : DataFrame by treatment and feature, strongest first
        ``arm_r2`` and ``outcome_r2`` are the shares that a recorded feature explains, given the
        others. A confounder ``multiple`` times as strong would erase the effect.

    Examples
    --------
    >>> import mtum
    >>> data = mtum.datasets.load_aod()
    >>> found = mtum.balance.sensitivity(
    ...     data.X, data.after["suf12"], treatment=data.treatment, control=data.control
    ... )
    >>> found.benchmarks.shape
    (10, 3)
    """

    table: pd.DataFrame
    benchmarks: pd.DataFrame

    def sentences(self) -> list[str]:
        """Say what would erase each effect.

        Returns
        -------
        sentences : list of str
            One per treatment.
        """
        said = []
        for arm, robustness in self.table["robustness"].items():
            recorded = self.benchmarks.loc[arm, "multiple"]
            times, feature = recorded.iloc[0], recorded.index[0]
            beside = f"{times:,.{0 if times >= 10 else 1}f} times as strong as {listing([feature])}"
            said.append(
                f"An unrecorded confounder would erase the effect of {arm!r} if it explained "
                f"{robustness:.1%} of the remaining variation in both the offer and the outcome"
                + (f", or were {beside}, the strongest recorded one." if times < np.inf else ".")
            )
        return said

    def __repr__(self) -> str:
        return "\n".join(self.sentences())


@documented()
@one_row_per_customer
def sensitivity(
    X: Features,
    y: Column,
    *,
    treatment: Column,
    control: Arm,
    effects: Mapping[Arm, float] | None = None,
    groups: Column = None,
    sample_weight: Column = None,
    counts: Column = None,
) -> Sensitivity:
    """Measure how much hidden confounding each effect can bear, beside the recorded confounding.

    Each treatment is compared with control by a linear regression on the arm and the features.
    With ``f = |t| / sqrt(df)``, the robustness value is ``(sqrt(f**4 + 4 * f**2) - f**2) / 2``.
    It says how strong a confounder must be, and not whether there is one.

    Parameters
    ----------
    {X, y, treatment, control}
    effects : dict or Series, optional
        By treatment, another method's estimate, to be erased in place of the regression's.
    {groups, sample_weight, counts}

    Returns
    -------
    sensitivity : Sensitivity

    Examples
    --------
    >>> import mtum
    >>> data = mtum.datasets.load_aod()
    >>> found = mtum.balance.sensitivity(
    ...     data.X, data.after["suf12"], treatment=data.treatment, control=data.control
    ... )
    >>> bool((found.table["robustness"] < 0.15).all())
    True
    """
    data = read_experiment(
        y, treatment, control=control, groups=groups, sample_weight=sample_weight, X=X
    )
    encoder = FeatureEncoder()
    design = encoder.expand(encoder.fit_transform(X))
    owner = np.array([j for j, _ in encoder.design_columns])
    parts = [np.flatnonzero(owner == j) for j in range(len(encoder.names))]
    rows, benchmarks, group_df = {}, {}, Evaluator(data).df
    if effects is not None:
        given = data.arms.columns(pd.DataFrame([dict(effects)]), "effects", with_control=False)[0]
    for code, name in enumerate(data.arms.treatments, 1):
        kept = (data.arm == 0) | (data.arm == code)
        pair = data.take(kept)
        columns = np.column_stack([design[kept], pair.arm > 0, pair.y]).astype(float, copy=False)
        columns -= np.average(columns, axis=0, weights=pair.weight)
        if pair.weight is not None:
            columns *= np.sqrt(pair.weight)[:, None]
        gram = columns.T @ columns
        arm_slopes, arm_left, arm_r2, _ = _regress(gram[:-1, :-1], parts)
        slopes, left, outcome_r2, rank = _regress(gram, parts)
        df = len(pair) - rank - 1
        if df < 2 or arm_left < 1e-6 * gram[-2, -2] or left <= 1e-6 * gram[-1, -1]:
            raise ValueError(
                f"The features determine the arm or the outcome in the {len(pair):,} rows of "
                f"{name!r} and control. Leave out any that copies either, or use fewer."
            )
        effect = slopes[-1] if effects is None else given[code - 1]
        unit = np.sqrt(left / arm_left)
        influence = (columns @ np.r_[-arm_slopes, 1, 0]) * (columns @ np.r_[-slopes, 1]) / arm_left
        totals = group_totals(influence, pair.groups)
        se = np.sqrt(totals @ totals * len(totals) / (len(totals) - 1) * (len(pair) - 1) / df)
        margin = se * stdtrit(min(df, group_df), 0.975)
        f = np.array([abs(effect), max(abs(effect) - margin, 0)]) / unit
        rows[name] = effect, se, *(np.sqrt(f**4 + 4 * f**2) - f**2) / 2
        shares = {"arm_r2": arm_r2, "outcome_r2": outcome_r2}
        found = pd.DataFrame(shares | {"multiple": _multiple(arm_r2, outcome_r2, f[0])})
        benchmarks[name] = found.set_axis(encoder.names).sort_values("multiple", kind="stable")
    names = ["effect", "se", "robustness", "robustness_of_interval"]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=names).rename_axis("treatment")
    return Sensitivity(table, pd.concat(benchmarks, names=["treatment", "feature"]))


def _regress(gram: Array, parts: list[Array]) -> tuple[Array, float, Array, int]:
    """Of the last column on the rest: slopes, residual sum of squares, partial R2s, and rank."""
    scale = np.sqrt(gram.diagonal()[:-1])
    scale = np.where(scale > 0, scale, np.inf)
    correlation, cross = gram[:-1, :-1] / np.outer(scale, scale), gram[:-1, -1] / scale
    # A trace of ridge copes with a category's indicators, which add up to one.
    inverse = np.linalg.inv(correlation + 1e-9 * np.eye(len(scale)))
    slopes = np.linalg.solve(correlation + 1e-9 * np.eye(len(scale)), cross)
    left = max(gram[-1, -1] - slopes @ cross, 1e-300)
    lost = np.array([slopes[j] @ np.linalg.solve(inverse[np.ix_(j, j)], slopes[j]) for j in parts])
    return slopes / scale, left, lost / (lost + left), round(np.sum(correlation * inverse))


def _multiple(arm_r2: Array, outcome_r2: Array, f: float) -> Array:
    """The least k at which a confounder k times as strong as a feature can bias by the effect."""
    with np.errstate(divide="ignore", invalid="ignore"):
        on_arm = _MULTIPLES * arm_r2 / (1 - arm_r2)
        shared = on_arm * arm_r2 / (1 - _MULTIPLES * arm_r2)
        growth = (np.sqrt(_MULTIPLES) + np.sqrt(shared)) ** 2 / (1 - shared)
        on_outcome = np.minimum(growth * outcome_r2 / (1 - outcome_r2), 1)
        erases = (on_arm >= 1) | (on_outcome * on_arm / (1 - on_arm) >= f**2)
    return np.where(erases.any(axis=0), _MULTIPLES[erases.argmax(axis=0), 0], np.inf)
