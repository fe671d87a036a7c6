"""Thompson sampling on matched differences from control (Sawant et al., 2018)."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

from mtum.arrays import draw_arms
from mtum.compiled import kernel
from mtum.inputs import MIN_PROPENSITY
from mtum.inputs.options import require_number
from mtum.nuisance.learner import draw_seed
from mtum.policy.base import LearnedPolicy, Scaler, Training
from mtum.policy.offers import priced
from mtum.typing import Arm, Array, ByArm, Column, Features

_DRAWS = 200
# Matching costs rows times controls, so at most this many controls are candidates.
_MOST_CONTROLS = 10_000


@priced
class ThompsonBandit(LearnedPolicy):
    """Give each arm as often as it is likely to be the best, and learn from the results.

    Each treated row's net value is compared with that of its nearest controls, after a linear
    correction for the distance that remains. A Bayesian linear regression per treatment models
    those differences. Refit on the whole log after each batch, and draw the next arms with
    :meth:`assign`; :func:`run_bandit` does so against a simulator.

    Parameters
    ----------
    {control, terms}
    exploration : float
        The share of customers spread evenly over the arms, control included. It keeps controls
        coming, and the log fit for evaluating other policies.
    n_neighbors : int
        Controls matched to each treated row.
    prior_rows : float
        The prior that an effect is the same for everyone is worth this many rows.
    {random_state}

    Examples
    --------
    >>> import pandas as pd
    >>> import mtum
    >>> X = pd.DataFrame({"channel": ["app", "web"] * 1_000})
    >>> data = mtum.datasets.simulate(X, {"none": 0.4, "email": [0.7, 0.1] * 1_000})
    >>> bandit = mtum.policy.ThompsonBandit(control="none").fit(X, data.y, treatment=data.treatment)
    >>> bandit.predict_proba(X.head(2)).round(3)
        none  email
    0  0.075  0.925
    1  0.925  0.075
    """

    def __init__(
        self,
        *,
        control: Arm = None,
        value: Column = 1,
        cost: ByArm = None,
        triggered_cost: ByArm = None,
        exploration: float = 0.15,
        n_neighbors: int = 10,
        prior_rows: float = 100,
        random_state: Any = 0,
    ) -> None:
        self.control = control
        self.value = value
        self.cost = cost
        self.triggered_cost = triggered_cost
        self.exploration = exploration
        self.n_neighbors = n_neighbors
        self.prior_rows = prior_rows
        self.random_state = random_state

    @priced
    def posterior(self, X: Features) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Say what is believed of each treatment's net gain over control.

        Parameters
        ----------
        {X}

        Returns
        -------
        mean, deviation : DataFrame of shape (n_units, n_treatments)
            The posterior mean and standard deviation.
        """
        coded, index = self._read(X)
        mean, deviation = self._posterior(coded)
        return self._arms.frame(mean, index), self._arms.frame(deviation, index)

    @priced
    def predict_proba(self, X: Features) -> pd.DataFrame:
        """Give each arm's probability under :meth:`assign`.

        Parameters
        ----------
        {X}

        Returns
        -------
        chances : DataFrame of shape (n_units, n_arms)
            Each arm's share of winning draws, above the floor that ``exploration`` sets.
        """
        coded, index = self._read(X)
        mean, deviation = map(np.ascontiguousarray, self._posterior(coded))
        wins = _winning_shares(mean, deviation, self._luck)
        floor = self.exploration / len(self._arms)
        return self._arms.frame(floor + (1 - self.exploration) * wins, index)

    @priced
    def assign(self, X: Features, random_state: Any = None) -> tuple[pd.Series, pd.DataFrame]:
        """Draw an arm for each unit.

        Parameters
        ----------
        {X}
        random_state : int, optional
            Without it, each call continues the stream that ``fit`` seeded.

        Returns
        -------
        arms : Series
            Arm names, on the index of X.
        chances : DataFrame of shape (n_units, n_arms)
            The exact probabilities that they were drawn with. Log both.
        """
        chances = self.predict_proba(X)
        rng = self._rng if random_state is None else np.random.default_rng(draw_seed(random_state))
        return self._arms.decode(draw_arms(chances.to_numpy(), rng), chances.index), chances

    def _check_settings(self) -> None:
        require_number("exploration", self.exploration, 0, 1)
        require_number("n_neighbors", self.n_neighbors, 1, 1_000, whole=True)
        require_number("prior_rows", self.prior_rows, 0.001, 10**9)

    def _fit(self, training: Training) -> None:
        data = training.data
        if self.exploration / len(data.arms) <= MIN_PROPENSITY:
            raise ValueError(
                f"exploration={self.exploration} leaves some arms a probability of "
                f"{MIN_PROPENSITY} or less, so the log could not be evaluated. Use more than "
                f"{MIN_PROPENSITY * len(data.arms):g}."
            )
        # The log's length is in the seed, so that each batch gets draws of its own.
        self._rng = np.random.default_rng([training.seed, len(data)])
        half = self._rng.standard_normal((_DRAWS // 2, len(data.arms) - 1))
        self._luck = np.vstack([half, -half])
        self._scaler = Scaler(training.design)
        inputs = self._scaler(training.design)
        weight = training.data.relative_weight
        if data.propensity is not None:
            # A line fitted only where an arm was favoured would misjudge it elsewhere.
            weight = weight / data.received_propensity()

        controls = np.flatnonzero((data.arm == 0) & (weight > 0))
        line = self._regress(inputs[controls], training.reward[controls], weight[controls])[0]
        surprise = training.reward - inputs @ line
        if len(controls) > _MOST_CONTROLS:
            controls = self._rng.choice(controls, _MOST_CONTROLS, replace=False)
        # A little jitter breaks ties in distance at random.
        points = inputs + 1e-3 * self._rng.standard_normal(inputs.shape)
        count = min(self.n_neighbors, len(controls))
        finder = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(points[controls])

        self._means, self._covariances = [], []
        for code in range(1, len(data.arms)):
            rows = np.flatnonzero((data.arm == code) & (weight > 0))
            matches = controls[finder.kneighbors(points[rows], return_distance=False)]
            difference = surprise[rows] - np.average(surprise[matches], 1, weight[matches])
            mean, covariance = self._regress(inputs[rows], difference, weight[rows])
            noise = _noise(training, rows, difference - inputs[rows] @ mean, matches)
            self._means.append(mean)
            self._covariances.append(noise * covariance)

    def _regress(self, inputs: Array, target: Array, weight: Array) -> tuple[Array, Array]:
        """The posterior mean, and the posterior covariance per unit of noise variance."""
        # Uneven weights count as fewer rows.
        weighted = inputs.T * (weight * weight.sum() / (weight @ weight))
        prior = np.append(np.full(inputs.shape[1] - 1, float(self.prior_rows)), 0)
        covariance = np.linalg.inv(np.diag(prior) + weighted @ inputs)
        return covariance @ (weighted @ target), covariance

    def _posterior(self, coded: Array) -> tuple[Array, Array]:
        inputs = self._scaler(self.encoder_.expand(coded))
        variances = [((inputs @ matrix) * inputs).sum(axis=1) for matrix in self._covariances]
        return inputs @ np.array(self._means).T, np.sqrt(np.maximum(variances, 0)).T

    def _choose(self, coded: Array) -> Array:
        return np.insert(self._posterior(coded)[0], 0, 0, axis=1).argmax(axis=1)


@kernel
def _winning_shares(mean: Array, deviation: Array, luck: Array) -> Array:
    """The share of draws that each arm wins. Control, with a gain of 0, wins ties."""
    wins = np.zeros((len(mean), mean.shape[1] + 1))
    for i in range(len(mean)):
        for draw in range(len(luck)):
            winner, most = 0, 0.0
            for k in range(mean.shape[1]):
                gain = mean[i, k] + deviation[i, k] * luck[draw, k]
                winner, most = (k + 1 if gain > most else winner), max(gain, most)
            wins[i, winner] += 1 / len(luck)
    return wins


def _noise(training: Training, rows: Array, residual: Array, matches: Array) -> float:
    """The noise variance, raised because differences share controls, and rows share groups."""
    groups = training.data.groups
    totals = residual if groups is None else np.bincount(groups[rows], residual)
    variance = max(totals @ totals, residual @ residual) / len(rows)
    # An arm with no successes yet must not look certain.
    variance = max(variance, np.ptp(training.reward) ** 2 / len(rows))
    uses = np.bincount(matches.ravel()) / matches.shape[1]
    return float(variance * (1 + uses @ uses / len(rows)) / (1 + 1 / matches.shape[1]))
