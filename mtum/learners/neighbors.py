"""Estimate each arm's outcome from the most similar rows that got that arm."""

from typing import Literal

import numpy as np
import pandas as pd

from mtum.base import UpliftModel
from mtum.compiled import in_threads
from mtum.docstrings import documented
from mtum.inputs import Experiment
from mtum.inputs.options import require_choice, require_number
from mtum.learners.neighbor_search import build_tree, distinct_rows, search
from mtum.progress import progress
from mtum.typing import Arm, Array, ByArm, Features

_QUERIES_PER_BATCH = 2_048


_documented = documented(
    scale="""
    scale : bool
        Measure numbers in standard deviations; 0/1 columns stay as they are. The published
        methods do not scale.""",
    random_state="""
    random_state : int
        Has no effect on the search, as nothing in it is random.""",
)


class _Neighbors(UpliftModel):
    """Indexes each arm's rows, and searches them."""

    scale: bool
    n_jobs: int | None
    _wald = np.empty(0)
    _by_distance = False

    def _index(self, coded: Array, data: Experiment, most: Array) -> None:
        design = self.encoder_.expand(coded)
        self._most = most
        self._centre, self._scale = np.zeros(design.shape[1]), np.ones(design.shape[1])
        if self.scale:
            # A 0/1 column stays as it is: scaled, a rare category would outweigh all else.
            low, high = design.min(axis=0), design.max(axis=0)
            amount = (low < high) & ((low != 0) | (high != 1))
            self._centre = np.where(amount, design.mean(axis=0), 0)
            self._scale = np.where(amount, design.std(axis=0), 1)
        points = (design - self._centre) / self._scale
        weight = np.ones(len(data)) if data.weight is None else data.weight
        self._trees = []
        for code in range(len(data.arms)):
            rows = np.flatnonzero((data.arm == code) & (weight > 0))
            relative = weight[rows] / weight[rows].mean()
            self._trees.append(build_tree(points[rows], data.y[rows], relative))

    def _search(self, coded: Array) -> Array:
        """Shape (3, n_rows, n_arms): mean outcome, neighbours used, and verdict."""
        if not len(coded):
            return np.empty((3, 0, len(self._trees)))
        queries, position = distinct_rows(
            (self.encoder_.expand(coded) - self._centre) / self._scale
        )
        batches = np.array_split(queries, -(-len(queries) // _QUERIES_PER_BATCH))

        def search_arms(batch: Array) -> Array:
            arms = zip(self._trees, self._most, strict=True)
            found = [search(tree, batch, m, self._wald, self._by_distance) for tree, m in arms]
            return np.stack(found, axis=2)

        found = in_threads(search_arms, batches, self.n_jobs)
        results = progress(found, "neighbours", len(batches))
        return np.concatenate(list(results))[position].transpose(1, 0, 2)

    def _predict_outcomes(self, coded: Array) -> Array:
        return self._search(coded)[0]


@_documented
class CausalKNN(_Neighbors):
    """Average the outcomes of the nearest rows within each arm (Guelman 2015).

    Distance is Euclidean, and rows tied with the last neighbour are included.

    Parameters
    ----------
    n_neighbors : int, optional
        Rows per arm. By default, twice the square root of the arm's size. Olaya et al. use 10.
    weights : {"uniform", "distance"}
        Count the neighbours equally, as in Olaya et al.'s benchmark, or by one over their
        distance. Then neighbours at distance zero, if there are any, share all the weight.
    {scale, n_jobs, control, random_state}

    Attributes
    ----------
    n_neighbors_ : dict
        The number used in each arm, by name.

    Examples
    --------
    >>> import mtum
    >>> model = mtum.CausalKNN(1, control="none")
    >>> treatment = ["none", "none", "call", "call"]
    >>> model = model.fit([[20], [60], [21], [59]], [0, 1, 1, 1], treatment=treatment)
    >>> model.predict([[25], [55]])
       call
    0   1.0
    1   0.0
    """

    def __init__(
        self,
        n_neighbors: int | None = None,
        *,
        weights: Literal["uniform", "distance"] = "uniform",
        scale: bool = True,
        n_jobs: int | None = None,
        control: Arm = None,
        random_state: int | None = 0,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.scale = scale
        self.n_jobs = n_jobs
        self.control = control
        self.random_state = random_state

    def _fit(self, coded: Array, data: Experiment) -> None:
        require_choice("weights", self.weights, ("uniform", "distance"))
        self._by_distance = self.weights == "distance"
        most = _per_arm(self.n_neighbors, "n_neighbors", data)
        if self.n_neighbors is not None:
            data.require_arm_size(self.n_neighbors, f"n_neighbors={self.n_neighbors}")
        self._index(coded, data, most)
        self.n_neighbors_ = dict(zip(data.arms.names, most.tolist(), strict=True))


@_documented
class SequentialKNN(_Neighbors):
    """Add each arm's rows, nearest first, until Wald's test calls it a success or a failure.

    After Alemi et al. (2009). Predictions are the mean outcomes where the tests stopped, which
    exaggerate: a test stops when the rows so far look extreme. ``recommend`` considers only
    control and the treatments declared a success. The outcome must be binary.

    Parameters
    ----------
    rates : (float, float), optional
        The response rates that count as failure and as success. By default control's overall
        rate, and that plus a gap which about sqrt(rows per arm) neighbours can detect.
    error_rates : (float, float)
        The chances of a false success and of a false failure.
    max_neighbors : int, optional
        Where an undecided test gives up. By default, twice the square root of the arm's size.
    {scale, n_jobs, control, random_state}

    Attributes
    ----------
    rates_ : (float, float)
        The rates tested.

    Examples
    --------
    >>> import mtum
    >>> model = mtum.SequentialKNN(rates=(0.2, 0.8), control="none")
    >>> treatment = ["none"] * 4 + ["call"] * 4
    >>> model = model.fit([[1], [2], [3], [4]] * 2, [0] * 4 + [1] * 4, treatment=treatment)
    >>> model.verdicts([[0]])
          none     call
    0  failure  success
    >>> model.neighbors_used([[0]])
       none  call
    0     3     3
    """

    _binary_only = True

    def __init__(
        self,
        rates: tuple[float, float] | None = None,
        *,
        error_rates: tuple[float, float] = (0.05, 0.05),
        max_neighbors: int | None = None,
        scale: bool = True,
        n_jobs: int | None = None,
        control: Arm = None,
        random_state: int | None = 0,
    ) -> None:
        self.rates = rates
        self.error_rates = error_rates
        self.max_neighbors = max_neighbors
        self.scale = scale
        self.n_jobs = n_jobs
        self.control = control
        self.random_state = random_state

    @_documented
    def verdicts(self, X: Features) -> pd.DataFrame:
        """Say how each unit's test of each arm ended.

        Parameters
        ----------
        {X}

        Returns
        -------
        verdicts : DataFrame of shape (n_units, n_arms)
            "success", "failure" or "undecided".
        """
        coded, index = self._read(X)
        words = np.array(["undecided", "success", "failure"])
        return self._arms.frame(words[self._search(coded)[2].astype(int)], index)

    @_documented
    def neighbors_used(self, X: Features) -> pd.DataFrame:
        """Count the rows that each unit's test of each arm had seen when it stopped.

        Parameters
        ----------
        {X}

        Returns
        -------
        counts : DataFrame of shape (n_units, n_arms)
        """
        coded, index = self._read(X)
        return self._arms.frame(self._search(coded)[1].astype(int), index)

    def _allowed(self, coded: Array, index: pd.Index, eligible: ByArm) -> Array:
        allowed = super()._allowed(coded, index, eligible)
        allowed[:, 1:] &= self._search(coded)[2][:, 1:] > 0
        return allowed

    def _fit(self, coded: Array, data: Experiment) -> None:
        rates = _default_rates(data) if self.rates is None else self.rates
        if np.shape(rates) != (2,) or not 0 < rates[0] < rates[1] < 1:
            raise ValueError(
                f"rates={rates!r} will not do. Give (failure, success) with "
                "0 < failure < success < 1."
            )
        errors = self.error_rates
        if np.shape(errors) != (2,) or not (min(errors) > 0 and sum(errors) < 1):
            raise ValueError(
                f"error_rates={errors!r} will not do. Give two positive chances that sum to "
                "less than 1, such as (0.05, 0.05)."
            )
        (poor, good), (a, b) = rates, errors
        self.rates_ = (float(poor), float(good))
        self._wald = np.log([good / poor, (1 - good) / (1 - poor), b / (1 - a), (1 - b) / a])
        most = _per_arm(self.max_neighbors, "max_neighbors", data)
        self._index(coded, data, most)


def _per_arm(given: int | None, name: str, data: Experiment) -> Array:
    if given is None:
        return np.round(2 * np.sqrt(data.counts)).astype(np.intp)
    require_number(name, given, 1, np.inf, whole=True)
    return np.full(len(data.arms), given, dtype=np.intp)


def _default_rates(data: Experiment) -> tuple[float, float]:
    control = data.take(data.arm == 0)
    rate = (np.average(control.y, weights=control.weight) * len(control) + 1) / (len(control) + 2)
    gap = 3 * np.sqrt(rate * (1 - rate)) / data.counts.mean() ** 0.25
    return rate, min(rate + gap, (1 + rate) / 2)
