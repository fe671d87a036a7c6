"""Keep only rows that have a counterpart in the other arms."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mtum.arrays import rows_by_code
from mtum.balance.pairs import optimal_pairs, require_caliper
from mtum.balance.sample import Sample, read_sample
from mtum.balance.scores import by_arm, held_out_scores, positive, read_scores
from mtum.balance.sets import common_support, coordinates, matched_sets
from mtum.docstrings import documented
from mtum.inputs.columns import as_table
from mtum.inputs.counts import row_codes
from mtum.inputs.options import require_choice
from mtum.nuisance.dependence import LEVEL, covariate_p_value
from mtum.nuisance.learner import draw_seed, fit_learner
from mtum.typing import Arm, Array, Column, Features, Learner


@dataclass(frozen=True, repr=False, eq=False)
class Matching:
    """The result of :func:`match`. Rows are given by position, for ``.iloc`` or ``.take``.

    Attributes
    ----------
    sets : DataFrame
        A row per matched set and a column per arm. A pairwise match has a row per pair, and
        is missing in the other columns.
    kept : ndarray
        The rows that are in a set.
    dropped : ndarray
        The other rows.
    weight : Series
        1 for kept rows and 0 for the others, to pass as ``sample_weight=``.
    summary : DataFrame
        For each arm: its ``rows``, and how many were ``kept``, were ``off_support`` (beyond
        the scores that some arm reaches) or were left ``unmatched``.
    population : DataFrame
        Each feature's mean for ``everyone`` and for the kept rows, whom results now
        ``described``, and the ``shift`` between them in standard deviations.

    Examples
    --------
    >>> import mtum
    >>> data = mtum.datasets.make_campaign(1_000, confounding=1)
    >>> matching = mtum.balance.match(data.X, data.treatment, control="none")
    >>> len(data.take(matching.kept)) == 3 * len(matching.sets)
    True
    """

    sets: pd.DataFrame
    kept: Array
    dropped: Array
    weight: pd.Series
    summary: pd.DataFrame
    population: pd.DataFrame

    def __repr__(self) -> str:
        kept = f"{len(self.kept):,} of {len(self.weight):,} rows kept"
        return f"Matching({len(self.sets):,} sets, {kept})"


@documented()
def match(
    X: Features,
    treatment: Column,
    control: Arm = None,
    *,
    method: Literal["sets", "pairwise"] = "sets",
    caliper: float | None = None,
    exact: Features = None,
    propensity: Features = None,
    groups: Column = None,
    random_state: int = 0,
) -> Matching:
    """Match rows on their propensity scores, without replacement.

    Parameters
    ----------
    {X, treatment, control}
    method : {"sets", "pairwise"}
        "sets" keeps sets of one row per arm, on common support and within a caliper, so that
        all arms are balanced with each other. "pairwise" is the union of optimal matches of
        each treatment to control, as in Olaya et al. (2020). It has no caliper, never compares
        the treatments with each other, and drops nothing when the arms are the same size.
    caliper : float, optional
        How far a row may lie from its set's anchor (the row of the locally rarest arm), in
        standard deviations of the log-odds. By default 0.2, times ``sqrt(K / 2)`` for K > 2
        treatments. ``numpy.inf`` turns it off; with several treatments, partners are still
        sought only among the nearest few hundred rows per arm.
    exact : array-like of shape (n_units,) or (n_units, n_columns), optional
        Labels, such as a region, that all the rows of a set must share.
    propensity : dict or DataFrame, optional
        Scores to match on. By default, a logistic model fitted to all rows; for "sets" it also
        draws on boosted trees if it misses a pattern.
    groups : array-like of shape (n_units,), optional
        Households, allowed for in estimating the scores. Rows are still matched one by one.
    random_state : int
        Decides among rows with equal scores, so that row order does not.

    Returns
    -------
    matching : Matching

    Examples
    --------
    >>> import mtum
    >>> from mtum import balance
    >>> data = mtum.datasets.make_campaign(3_000, confounding=1)
    >>> kept = data.take(balance.match(data.X, data.treatment, control="none").kept)
    >>> bool(balance.omnibus_test(kept.X, kept.treatment, "none")["p_value"].min() > 0.05)
    True
    """
    require_choice("method", method, ("sets", "pairwise"))
    if method == "pairwise" and caliper is not None:
        raise ValueError("method='pairwise' has no caliper. Leave it out, or use method='sets'.")
    require_caliper(caliper)
    found = read_sample(X, treatment, control, groups, scores=propensity, exact=exact)
    data, seed = found.data, draw_seed(random_state)
    scores = None if propensity is None else read_scores(propensity, data)
    shuffled = np.random.default_rng(seed).permutation(len(data))
    strata = _strata(exact, shuffled)

    if method == "pairwise":
        supported = np.ones(len(data), dtype=bool)
        sets = _pairwise(found, scores, strata)
    else:
        scores = _balancing_scores(found, seed) if scores is None else scores
        supported = common_support(scores, data.arm)
        caliper = caliper or 0.2 * np.sqrt(max(1, len(data.arms.treatments) / 2))
        points = coordinates(scores, data.arm)
        inside = (rows[supported[rows]] for rows in strata)
        sets = np.concatenate([matched_sets(points, data.arm, rows, caliper) for rows in inside])
    if not len(sets):
        raise ValueError(
            f"No row has a counterpart in every arm ({supported.sum():,} of {len(data):,} are on "
            "common support). Remove any feature recorded after assignment, compare fewer arms, "
            "widen the caliper, or use coarser labels in exact."
        )

    kept = np.zeros(len(data), dtype=bool)
    kept[sets[sets >= 0]] = True
    parts = {"kept": kept, "off_support": ~supported, "unmatched": supported & ~kept}
    counts = {name: np.bincount(data.arm, part).astype(int) for name, part in parts.items()}
    table = data.arms.frame(sets)
    return Matching(
        sets=table if sets.min() >= 0 else table.astype("Int64").mask(table < 0),
        kept=np.flatnonzero(kept),
        dropped=np.flatnonzero(~kept),
        weight=pd.Series(kept.astype(float), index=data.index, name="weight"),
        summary=by_arm({"rows": data.counts, **counts}, data.arms),
        population=found.population(kept.astype(float)),
    )


def _strata(exact: Features, shuffled: Array) -> list[Array]:
    """The shuffled rows of each combination of labels. A gap is a label too."""
    if exact is None:
        return [shuffled]
    codes = row_codes(as_table(exact, "exact").take(shuffled))
    return [shuffled[rows] for rows in rows_by_code(codes)]


def _balancing_scores(found: Sample, seed: int) -> Array:
    """Scores fitted to the rows being matched, so that they balance chance differences too."""
    scores = _logistic(found.design, found.data.arm, 1.0)
    if covariate_p_value([found.features], found.data, scores) <= LEVEL:
        flexible = np.log(positive(held_out_scores(found, None, 5, seed)))
        design = np.column_stack([found.design, flexible[:, 1:] - flexible[:, :1]])
        scores = _logistic(design, found.data.arm, 1.0)
    return positive(scores)


def _pairwise(found: Sample, scores: Array | None, strata: list[Array]) -> Array:
    """A row per pair, with -1 for the arms that are not in it."""
    arm, n_arms, shuffled = found.data.arm, len(found.data.arms), np.concatenate(strata)
    blocks = []
    for code in range(1, n_arms):
        rows, chance = shuffled[np.isin(arm[shuffled], (0, code))], np.zeros(len(arm))
        if scores is None:
            # All but unpenalised, yet finite when a category occurs in one arm only.
            chance[rows] = _logistic(found.design[rows], arm[rows] == code, 1e6)[:, 1]
        else:
            chance = scores[:, code] / (scores[:, code] + scores[:, 0])
        chance = chance.round(10)
        for own in strata:
            treated, control = own[arm[own] == code], own[arm[own] == 0]
            first, second = optimal_pairs(chance[treated], chance[control])
            pairs = np.full((len(first), n_arms), -1)
            pairs[:, code], pairs[:, 0] = treated[first], control[second]
            blocks.append(pairs)
    return np.concatenate(blocks)


def _logistic(design: Array, arm: Array, inverse_penalty: float) -> Array:
    # Newton's method is the more exact, but its cost grows with the square of the coefficients.
    small = design.shape[1] * arm.max() <= 200
    model: Learner = LogisticRegression(
        C=inverse_penalty,
        solver="newton-cholesky" if small else "lbfgs",
        tol=1e-8 if small else 1e-4,
        max_iter=1_000,
    )
    return fit_learner(make_pipeline(StandardScaler(), model), design, arm).predict_proba(design)
