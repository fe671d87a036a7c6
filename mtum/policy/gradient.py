"""Climb the gradient of a softmax policy's estimated value."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from mtum.inputs.options import require_choice, require_number
from mtum.nuisance.crossfit import make_folds
from mtum.policy.base import LearnedPolicy, Scaler, Training
from mtum.policy.offers import priced
from mtum.progress import progress
from mtum.typing import Arm, Array, ByArm, Column, Features

_OBJECTIVES = ("doubly_robust", "sn_umg", "umg")
_BATCH = 1_024
_CHECK_EVERY = 20
_PATIENCE = 10
# The weight of the entropy bonus, and its decay at each step.
_HEAT = 0.3
_COOLING = 0.98
# Validation rows beyond these cost time and barely move the stopping point.
_MOST_VALIDATION = 20_000


class Network:
    """Softmax of a linear term plus one tanh layer, with all the weights in one vector."""

    def __init__(self, n_inputs: int, n_hidden: int, n_arms: int, rng: np.random.Generator) -> None:
        self.shapes = [(n_inputs, n_hidden), (n_hidden, n_arms), (n_inputs, n_arms)]
        self.weights = np.zeros(sum(rows * columns for rows, columns in self.shapes))
        self._layers()[0][:] = rng.normal(0, n_inputs**-0.5, self.shapes[0])

    def forward(self, inputs: Array) -> tuple[Array, Array]:
        """Each arm's probability, and the hidden layer."""
        inner, outer, direct = self._layers()
        hidden = np.tanh(inputs @ inner)
        logits = inputs @ direct + hidden @ outer
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True), hidden

    def backward(self, inputs: Array, chances: Array, hidden: Array, pull: Array) -> Array:
        """The gradient in the weights, given ``pull``, the gradient in the probabilities."""
        logits = chances * (pull - (chances * pull).sum(axis=1, keepdims=True))
        inner = logits @ self._layers()[1].T * (1 - hidden**2)
        parts = inputs.T @ inner, hidden.T @ logits, inputs.T @ logits
        return np.concatenate([part.ravel() for part in parts])

    def _layers(self) -> list[Array]:
        layers, at = [], 0
        for rows, columns in self.shapes:
            layers.append(self.weights[at : at + rows * columns].reshape(rows, columns))
            at += rows * columns
        return layers


def ratio_objective(chances: Array, top: Array, bottom: Array | None) -> tuple[float, Array]:
    """The value sum(chances * top) / sum(chances * bottom), and its gradient in the chances.

    Without ``bottom``, the divisor is the number of rows.
    """
    if bottom is None:
        return float(np.vdot(chances, top)) / len(top), top / len(top)
    size = max(float(np.vdot(chances, bottom)), 1e-300)
    value = float(np.vdot(chances, top)) / size
    return value, (top - value * bottom) / size


@priced
class PolicyGradient(LearnedPolicy):
    """A small softmax network, trained to maximise estimated net value (Li, Yan et al., 2018).

    It follows the objective's exact gradient in batches (Adam), rather than sampling actions, and
    keeps the weights that did best on a fifth of the rows set aside.

    Parameters
    ----------
    {control, terms}
    objective : {"doubly_robust", "sn_umg", "umg"}
        How value is estimated. The last two are the published ones, and are noisier.
    n_hidden : int
        Hidden units. With 0, the boundaries between arms are straight.
    alpha : float
        Weight decay, in standard errors of the objective.
    learning_rate : float
        Adam's step size.
    max_iter : int
        The most steps.
    {random_state}

    Attributes
    ----------
    history_ : DataFrame
        By step, the estimated mean net value on the training and the validation rows.
    n_iter_ : int
        The step whose weights were kept.

    Examples
    --------
    >>> import pandas as pd
    >>> import mtum
    >>> X = pd.DataFrame({"channel": ["app", "web"] * 1_000})
    >>> data = mtum.datasets.simulate(X, {"none": 0.4, "email": [0.7, 0.1] * 1_000})
    >>> model = mtum.policy.PolicyGradient(control="none").fit(X, data.y, treatment=data.treatment)
    >>> model.recommend(X.head(2)).tolist()
    ['email', 'none']
    """

    def __init__(
        self,
        *,
        control: Arm = None,
        value: Column = 1,
        cost: ByArm = None,
        triggered_cost: ByArm = None,
        objective: Literal["doubly_robust", "sn_umg", "umg"] = "doubly_robust",
        n_hidden: int = 16,
        alpha: float = 0.1,
        learning_rate: float = 0.02,
        max_iter: int = 1_000,
        random_state: Any = 0,
    ) -> None:
        self.control = control
        self.value = value
        self.cost = cost
        self.triggered_cost = triggered_cost
        self.objective = objective
        self.n_hidden = n_hidden
        self.alpha = alpha
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.random_state = random_state

    @priced
    def predict_proba(self, X: Features) -> pd.DataFrame:
        """Give the network's probability of each arm.

        Parameters
        ----------
        {X}

        Returns
        -------
        chances : DataFrame of shape (n_units, n_arms)
            ``recommend`` takes the largest in each row.
        """
        coded, index = self._read(X)
        return self._arms.frame(self._chances(coded), index)

    def _check_settings(self) -> None:
        require_choice("objective", self.objective, _OBJECTIVES)
        require_number("n_hidden", self.n_hidden, 0, 1_024, whole=True)
        require_number("alpha", self.alpha, 0, 1_000)
        require_number("learning_rate", self.learning_rate, 1e-6, 1)
        require_number("max_iter", self.max_iter, 1, 1_000_000, whole=True)

    def _fit(self, training: Training) -> None:
        rng = np.random.default_rng(training.seed)
        aside = make_folds(training.data, 5, training.seed) == 0
        train = np.flatnonzero(~aside)
        checks = [
            rng.permutation(np.flatnonzero(rows))[:_MOST_VALIDATION] for rows in (~aside, aside)
        ]
        self._scaler = Scaler(training.design)
        inputs, (top, bottom) = self._scaler(training.design), self._terms(training)
        network = self._network = Network(inputs.shape[1], self.n_hidden, top.shape[1], rng)

        def evaluate(rows: Array) -> tuple[float, tuple[Array, ...]]:
            batch = inputs[rows]
            chances, hidden = network.forward(batch)
            sizes = None if bottom is None else bottom[rows]
            value, pull = ratio_objective(chances, top[rows], sizes)
            return value, (batch, chances, hidden, pull)

        # The gradient is in units of one row's noise, so that no setting depends on y's units.
        even = np.full(top.shape, 1 / top.shape[1])
        pull = ratio_objective(even, top, bottom)[1]
        noise = len(top) * np.sqrt(pull.var(axis=1).mean()) or 1.0
        decay = self.alpha / np.sqrt(len(train))
        drift, spread = np.zeros((2, len(network.weights)))
        history, best, kept = {}, -np.inf, network.weights
        for step in progress(range(1, self.max_iter + 1), "steps"):
            rows = train if len(train) <= _BATCH else train[rng.integers(len(train), size=_BATCH)]
            batch, chances, hidden, pull = evaluate(rows)[1]
            # An arm whose probability nears 0 gets no gradient, so early certainty is penalised.
            doubt = _HEAT * _COOLING**step * np.log(chances + 1e-300) / len(rows)
            gradient = network.backward(batch, chances, hidden, pull / noise - doubt)
            gradient -= decay * network.weights
            drift += 0.1 * (gradient - drift)
            spread += 0.01 * (gradient**2 - spread)
            rate = self.learning_rate * np.sqrt(1 - 0.99**step) / (1 - 0.9**step)
            network.weights = network.weights + rate * drift / (np.sqrt(spread) + 1e-8)
            if step % _CHECK_EVERY == 0 or step == self.max_iter:
                history[step] = [evaluate(rows)[0] for rows in checks]
                if history[step][1] > best:
                    best, kept, self.n_iter_ = history[step][1], network.weights, step
                elif step - self.n_iter_ >= _PATIENCE * _CHECK_EVERY:
                    break
        network.weights = kept
        table = pd.DataFrame.from_dict(history, orient="index", columns=["training", "validation"])
        self.history_ = table.rename_axis("step")

    def _terms(self, training: Training) -> tuple[Array, Array | None]:
        """The objective, as ``ratio_objective`` takes it. Control's term is a constant."""
        weight = training.data.relative_weight[:, None]
        if self.objective == "doubly_robust":
            return weight * training.scores, None
        data = training.data
        inverse = weight * np.eye(len(data.arms))[data.arm] / data.received_propensity()[:, None]
        return inverse * training.reward[:, None], inverse if self.objective == "sn_umg" else None

    def _chances(self, coded: Array) -> Array:
        return self._network.forward(self._scaler(self.encoder_.expand(coded)))[0]

    def _choose(self, coded: Array) -> Array:
        return self._chances(coded).argmax(axis=1)
