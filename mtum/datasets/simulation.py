"""Run an experiment on a population whose response to every arm is known."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from mtum.arrays import draw_arms, picked
from mtum.datasets.dataset import Dataset
from mtum.docstrings import documented
from mtum.inputs import Arms, as_frame, read_economics, shared_index
from mtum.inputs.predictions import read_policy
from mtum.inputs.propensity import read_propensity
from mtum.typing import Array, ByArm, Column, Features

_POLICY = """policy : arm name, or array-like of shape (n_units,)
    One arm for all, or an arm for each unit."""


@dataclass(frozen=True, repr=False, eq=False)
class Truth:
    """What only a simulator can know. Each table has a column per arm, control first.

    Attributes
    ----------
    outcomes : DataFrame
        The expected outcome under each arm.
    propensity : DataFrame
        The probability of being assigned each arm.
    potential : DataFrame
        The outcome that each unit would really have had under each arm.

    Examples
    --------
    >>> import mtum
    >>> truth = mtum.datasets.make_campaign(1_000).truth
    >>> truth.regret(truth.best())
    0.0
    """

    outcomes: pd.DataFrame
    propensity: pd.DataFrame
    potential: pd.DataFrame

    def __repr__(self) -> str:
        return f"Truth({len(self.outcomes):,} rows, arms {list(self.outcomes.columns)})"

    @property
    def uplift(self) -> pd.DataFrame:
        """What each treatment adds over control."""
        return self.outcomes.iloc[:, 1:].sub(self.outcomes.iloc[:, 0], axis=0)

    @documented()
    def best(
        self, value: Column = 1, cost: ByArm = None, triggered_cost: ByArm = None
    ) -> pd.Series:
        """The arm with the highest net value for each unit.

        Parameters
        ----------
        {value, cost, triggered_cost}

        Returns
        -------
        policy : Series
            An arm name for each unit.
        """
        net = self._net(value, cost, triggered_cost)
        return self._arms.decode(net.argmax(axis=1), self.outcomes.index)

    @documented(policy=_POLICY)
    def value(
        self, policy: Column, value: Column = 1, cost: ByArm = None, triggered_cost: ByArm = None
    ) -> float:
        """Mean net value per unit of a policy.

        Parameters
        ----------
        {policy, value, cost, triggered_cost}

        Returns
        -------
        value : float
            The total expected, over the number of units.
        """
        shared_index(truth=self.outcomes, policy=policy)
        codes = read_policy(policy, self._arms, self.outcomes.index, "policy")
        return float(picked(self._net(value, cost, triggered_cost), codes).mean())

    @documented(policy=_POLICY)
    def regret(
        self, policy: Column, value: Column = 1, cost: ByArm = None, triggered_cost: ByArm = None
    ) -> float:
        """The share of personalising's possible gain that a policy misses.

        Parameters
        ----------
        {policy, value, cost, triggered_cost}

        Returns
        -------
        regret : float
            0 for the best policy and 1 for the best single arm. It can exceed 1.
        """
        prices = (value, cost, triggered_cost)
        oracle = self.value(self.best(*prices), *prices)
        possible = oracle - max(self.value(arm, *prices) for arm in self._arms.names)
        if possible <= 0:
            raise ValueError("One arm is best for every unit, so regret is undefined. Use value().")
        return (oracle - self.value(policy, *prices)) / possible

    def take(self, rows: Array) -> "Truth":
        """Keep some of the rows.

        Parameters
        ----------
        rows : array-like of int
            The positions to keep.

        Returns
        -------
        truth : Truth
        """
        return Truth(
            self.outcomes.take(rows), self.propensity.take(rows), self.potential.take(rows)
        )

    @property
    def _arms(self) -> Arms:
        return Arms(tuple(self.outcomes.columns))

    def _net(self, value: Column, cost: ByArm, triggered_cost: ByArm) -> Array:
        economics = read_economics(self._arms, self.outcomes.index, value, cost, triggered_cost)
        return economics.net(self.outcomes.to_numpy())


@dataclass(frozen=True, repr=False, eq=False)
class Simulation(Dataset):
    """A :class:`Dataset` that also has ``truth``, a :class:`Truth`.

    Examples
    --------
    >>> import mtum
    >>> mtum.datasets.make_campaign(100).truth.uplift.shape
    (100, 2)
    """

    truth: Truth = field(kw_only=True)


def simulate(
    X: Features,
    outcomes: ByArm,
    propensity: ByArm = None,
    *,
    noise: float | None = None,
    random_state: int | np.random.Generator = 0,
) -> Simulation:
    """Assign arms at random and draw outcomes from a truth that you write down.

    Parameters
    ----------
    X : array-like of shape (n_units, n_features)
        The features of the population.
    outcomes : dict or DataFrame
        The expected outcome by arm name, a number or a column each. The first is control.
    propensity : dict or DataFrame, optional
        Assignment probabilities by arm name. Equal by default.
    noise : float, optional
        The standard deviation of normal noise. Without it, outcomes are 0 or 1.
    random_state : int or Generator
        Seeds every random draw.

    Returns
    -------
    data : Simulation
        The experiment, with its ``truth``.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import mtum
    >>> X = pd.DataFrame({"x": np.linspace(0, 1, 101)})
    >>> data = mtum.datasets.simulate(X, {"none": 0.2, "email": 0.2 + 0.4 * X["x"]})
    >>> round(data.truth.value("email"), 3)
    0.4
    """
    X = as_frame(X)
    rng = np.random.default_rng(random_state)
    # A stream of its own, so that features drawn from the same seed cannot decide the arms.
    rng = rng.spawn(1)[0]
    shared_index(X=X, **{f"outcomes[{name!r}]": column for name, column in outcomes.items()})
    arms = Arms(tuple(outcomes.keys()))
    means = arms.columns(pd.DataFrame(outcomes, index=X.index), "outcomes")
    if noise is not None:
        potential = means + noise * rng.standard_normal((len(X), 1))
    elif means.min() < 0 or means.max() > 1:
        raise ValueError("outcomes lie outside 0 to 1. Pass probabilities, or set noise=.")
    else:
        potential = (rng.random((len(X), 1)) < means).astype(int)
    if propensity is None:
        propensity = dict.fromkeys(arms.names, 1 / len(arms))
    chances = read_propensity(propensity, arms, np.zeros(len(X), dtype=int))
    return run_experiment(X, arms, means, potential, chances, rng)


def run_experiment(
    X: pd.DataFrame,
    arms: Arms,
    means: Array,
    potential: Array,
    propensity: Array,
    rng: np.random.Generator,
    names: tuple[str, str] = ("arm", "outcome"),
) -> Simulation:
    """Draw each unit's arm and reveal that potential outcome. Arrays have a column per arm."""
    arm = draw_arms(propensity, rng)
    tables = (arms.frame(np.array(values), X.index) for values in (means, propensity, potential))
    return Simulation(
        X=X,
        y=pd.Series(picked(potential, arm), index=X.index, name=names[1]),
        treatment=arms.decode(arm, X.index, names[0]),
        control=arms.control,
        truth=Truth(*tables),
    )
