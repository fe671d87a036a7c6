"""Allocate to clusters of customers, and trade profit against risk (Lo and Pachamanova, 2015)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import LinearConstraint, linprog, minimize
from sklearn.cluster import KMeans

from mtum.docstrings import documented
from mtum.inputs import Arms, Experiment, one_row_per_customer, read_economics, shared_index
from mtum.inputs.options import require_number
from mtum.inputs.predictions import read_uplift
from mtum.metrics.estimate import Estimate
from mtum.metrics.reading import read_evaluator
from mtum.metrics.support import require_support
from mtum.policy.offers import priced, read_budget, read_customers
from mtum.progress import progress
from mtum.typing import Arm, Array, ByArm, Column, Features

# Clusters times treatments. The quadratic program is dense, and its time grows with the cube.
MAX_CELLS = 200
_FEWEST_ROWS = 10

_planned = documented(
    terms="""value : float
    What one unit of outcome is worth.
cost : float or dict, optional
    Paid for each offer made: one number by arm name.
budget : float, optional
    The most to spend in all.
customers : int, optional
    The size of the campaign that the budget is for. By default, the rows clustered."""
)


@dataclass(frozen=True, repr=False, eq=False)
class Frontier:
    """The least uncertain plan for each level of estimated profit.

    Attributes
    ----------
    table : DataFrame
        A row per plan, by rising profit: profit, se, low, high and spend. Plans were chosen on
        these same estimates, so the profits lean high; measure the chosen plan on fresh rows.
    plans : list of DataFrame
        Customers by cluster and treatment, not rounded. The rest of a cluster gets control.

    Examples
    --------
    >>> import mtum
    >>> test = mtum.datasets.make_campaign(5_000)
    >>> clusters = mtum.policy.cluster_uplift(test.y, test.treatment, test.truth.uplift, "none")
    >>> frontier = clusters.frontier(value=40, cost={"email": 0.1, "voucher": 4}, points=5)
    >>> frontier.table["se"].is_monotonic_increasing
    True
    """

    table: pd.DataFrame
    plans: list[pd.DataFrame]

    def __repr__(self) -> str:
        return f"Frontier\n{self.table.round(1)}"


@dataclass(frozen=True, repr=False, eq=False)
class Clusters:
    """Clusters of predictions, with uplift measured in each. Made by :func:`cluster_uplift`.

    Attributes
    ----------
    centers : DataFrame of shape (n_clusters, n_treatments)
        Predicted uplift.
    effects : DataFrame of shape (n_clusters, n_treatments)
        Uplift measured on the held-out rows.
    sizes : Series
        Held-out rows per cluster, weighted if there were weights.
    covariance : ndarray
        Of ``effects``, flattened cluster by cluster.

    Examples
    --------
    >>> import mtum
    >>> test = mtum.datasets.make_campaign(5_000)
    >>> clusters = mtum.policy.cluster_uplift(test.y, test.treatment, test.truth.uplift, "none")
    >>> plan = clusters.allocate(value=40, cost={"email": 1, "voucher": 4}, budget=500)
    >>> int((plan * [1, 4]).sum().sum())
    500
    """

    centers: pd.DataFrame
    effects: pd.DataFrame
    sizes: pd.Series
    covariance: Array
    _arms: Arms

    def __repr__(self) -> str:
        parts = {"predicted": self.centers, "measured": self.effects, "se": self.se}
        return str(pd.concat(parts, axis=1).round(3).assign(rows=self.sizes))

    @property
    def se(self) -> pd.DataFrame:
        """The standard errors of ``effects``."""
        return self._frame(np.sqrt(np.diag(self.covariance)))

    def label(self, uplift: Features) -> pd.Series:
        """Find each customer's nearest cluster.

        Parameters
        ----------
        uplift : DataFrame of shape (n_units, n_treatments)
            Predictions from the model that the clusters were made with.

        Returns
        -------
        clusters : Series
            Cluster numbers, on the index of uplift.
        """
        index = shared_index(uplift=uplift)
        nearest = _nearest(read_uplift(uplift, self._arms, index), self.centers.to_numpy())
        return pd.Series(nearest, index=index, name="cluster")

    @_planned
    def allocate(
        self,
        *,
        value: float = 1,
        cost: ByArm = None,
        budget: float | None = None,
        customers: int | None = None,
    ) -> pd.DataFrame:
        """Share out the clusters for the most measured profit.

        Parameters
        ----------
        {terms}

        Returns
        -------
        plan : DataFrame of shape (n_clusters, n_treatments)
            Customers, not rounded. The rest of a cluster gets control.
        """
        gain, _, limits, size = self._program(value, cost, budget, customers)
        return self._frame(size * linprog(-gain, limits.A, limits.ub).x)

    @_planned
    def frontier(
        self,
        *,
        value: float = 1,
        cost: ByArm = None,
        budget: float | None = None,
        customers: int | None = None,
        points: int = 21,
    ) -> Frontier:
        """Minimise the variance of estimated profit, for targets from 0 to the most possible.

        Parameters
        ----------
        {terms}
        points : int
            How many targets.

        Returns
        -------
        frontier : Frontier
            A plan for each target.
        """
        require_number("points", points, 2, 1_000, whole=True)
        gain, price, limits, size = self._program(value, cost, budget, customers)
        boldest = linprog(-gain, limits.A, limits.ub).x
        shares = [
            _steadiest(self.covariance, gain, limits, fraction * boldest)
            for fraction in progress(np.linspace(0, 1, points), "frontier")
        ]
        rows = []
        for counts in size * np.array(shares):
            risk = abs(value) * np.sqrt(max(counts @ self.covariance @ counts, 0))
            profit = Estimate(counts @ gain, risk)
            rows.append((profit.value, profit.se, profit.low, profit.high, counts @ price))
        table = pd.DataFrame(rows, columns=["profit", "se", "low", "high", "spend"])
        return Frontier(table.rename_axis("plan"), [self._frame(size * plan) for plan in shares])

    def _program(
        self, value: float, cost: ByArm, budget: float | None, customers: int | None
    ) -> tuple[Array, Array, LinearConstraint, float]:
        """Each cell's gain and cost over control, and the limits, in shares of all customers."""
        if not np.isscalar(value) or any(map(np.ndim, _entries(cost))):
            raise ValueError("Clusters need one value and one cost per arm. See policy.allocate.")
        costs = read_economics(self._arms, pd.RangeIndex(1), value, cost).cost[0]
        size = read_customers(customers, self.sizes.sum())
        spare = min(read_budget(budget, cost is not None) / size, costs.max()) - costs[0]
        if spare < 0:
            raise ValueError(f"budget={budget} does not cover control's cost. Raise it.")
        price = np.tile(costs[1:] - costs[0], len(self.sizes))
        members = np.repeat(np.eye(len(self.sizes)), len(costs) - 1, axis=1)
        most = [*(self.sizes / self.sizes.sum()), spare]
        gain = value * self.effects.to_numpy().ravel() - price
        return gain, price, LinearConstraint(np.vstack([members, price]), ub=most), size

    def _frame(self, cells: Array) -> pd.DataFrame:
        return self._arms.frame(cells.reshape(self.effects.shape), self.effects.index)


@priced
@one_row_per_customer
def cluster_uplift(
    y: Column,
    treatment: Column,
    uplift: Features,
    control: Arm,
    *,
    n_clusters: int = 6,
    propensity: ByArm = None,
    groups: Column = None,
    sample_weight: Column = None,
    counts: Column = None,
    random_state: int = 0,
) -> Clusters:
    """Cluster held-out rows by predicted uplift (k-means), and measure each cluster's uplift.

    Clusters are numbered by falling best prediction.

    Parameters
    ----------
    {y, treatment, uplift, control}
    n_clusters : int
        How many clusters. Each needs ten rows of every arm.
    {propensity, groups, sample_weight, counts, random_state}

    Returns
    -------
    clusters : Clusters
        Their centres and effects, from which plans are made.

    Examples
    --------
    >>> import mtum
    >>> test = mtum.datasets.make_campaign(5_000)
    >>> mtum.policy.cluster_uplift(test.y, test.treatment, test.truth.uplift, "none").effects.shape
    (6, 2)
    """
    design = (control, propensity, None, groups, sample_weight)
    data = read_evaluator(y, treatment, *design, uplift=uplift).data
    values = read_uplift(uplift, data.arms, data.index)
    for arm in range(len(data.arms)):
        require_support(data, arm)
    most = min(MAX_CELLS // values.shape[1], len(pd.DataFrame(values).drop_duplicates()))
    if not isinstance(n_clusters, int | np.integer) or not 1 <= n_clusters <= most:
        raise ValueError(
            f"n_clusters={n_clusters!r} will not do. Use 1 to {most}: no more than the distinct "
            f"predictions, nor than {MAX_CELLS} clusters times treatments."
        )
    means = KMeans(n_clusters, n_init=3, random_state=random_state)
    centers = means.fit(values, sample_weight=data.weight).cluster_centers_
    centers = centers[np.argsort(-centers.max(axis=1), kind="stable")]
    label = _nearest(values, centers)
    effects, covariance = _measure(data, label, n_clusters)
    index = pd.RangeIndex(n_clusters, name="cluster")
    weight = None if data.weight is None else data.weight / data.weight.mean()
    sizes = pd.Series(np.bincount(label, weight), index=index, name="rows")
    tables = data.arms.frame(centers, index), data.arms.frame(effects, index)
    return Clusters(*tables, sizes, covariance, data.arms)


def _entries(cost: ByArm) -> list[Column]:
    return [entry for _, entry in cost.items()] if hasattr(cost, "items") else []


def _nearest(values: Array, centers: Array) -> Array:
    return ((centers**2).sum(axis=1) - 2 * values @ centers.T).argmin(axis=1)


def _measure(data: Experiment, label: Array, n_clusters: int) -> tuple[Array, Array]:
    """Each cluster's differences in weighted means, and their covariance."""
    n_arms = len(data.arms)
    cell = label * n_arms + data.arm
    counts = np.bincount(cell, minlength=n_clusters * n_arms)
    if counts.min() < _FEWEST_ROWS:
        cluster, code = divmod(int(counts.argmin()), n_arms)
        raise ValueError(
            f"cluster {cluster} has {counts.min()} rows of arm {data.arms.names[code]!r}, and "
            f"needs {_FEWEST_ROWS}. Lower n_clusters, or hold out more rows."
        )
    weight = (1 if data.weight is None else data.weight) / data.received_propensity()
    weight = weight / np.bincount(cell, weight)[cell]
    means = np.bincount(cell, weight * data.y)
    unit = np.arange(len(data)) if data.groups is None else data.groups
    influence = sparse.csr_array((weight * (data.y - means[cell]), (unit, cell)))
    contrast = np.kron(np.eye(n_clusters), np.eye(n_arms)[1:] - np.eye(n_arms)[0])
    covariance = contrast @ (influence.T @ influence).toarray() @ contrast.T
    return (contrast @ means).reshape(n_clusters, -1), covariance


def _steadiest(covariance: Array, gain: Array, limits: LinearConstraint, start: Array) -> Array:
    """The plan of least variance among those that gain as much as a feasible start."""
    if (variance := start @ covariance @ start) <= 0:
        return start
    # In units of the start, so that the solver's tolerances mean the same at any budget.
    unit = start.sum()
    scaled = covariance * unit**2 / variance
    rows = np.vstack([limits.A, -gain])
    bounds = np.append(limits.ub, -gain @ start) / unit
    norms = np.maximum(np.abs(rows).max(axis=1), 1e-300)
    rows, bounds = rows / norms[:, None], bounds / norms
    found = minimize(
        lambda plan: (plan @ scaled @ plan, 2 * scaled @ plan),
        start / unit,
        jac=True,
        method="SLSQP",
        bounds=[(0, None)] * len(start),
        constraints={"type": "ineq", "fun": lambda x: bounds - rows @ x, "jac": lambda _: -rows},
        options={"ftol": 1e-12, "maxiter": 1_000},
    )
    feasible = np.all(rows @ found.x <= bounds + 1e-9)
    return unit * found.x if feasible and found.fun < 1 else start
