"""Held-out policies side by side: their values, paired differences and a verdict."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from html import escape
from itertools import combinations

import numpy as np
import pandas as pd

from mtum.inputs import Economics, Experiment, listing, shared_index
from mtum.inputs.predictions import read_policy, with_folds
from mtum.metrics.estimate import Estimate, estimate_table
from mtum.metrics.linearized import Linearized
from mtum.metrics.scores import Evaluator
from mtum.metrics.support import require_support
from mtum.typing import Array, Column

NOBODY = "treat nobody"
BEST_SINGLE = "best single offer"
# Folds train each other's models, which ties their scores together (Bengio and Grandvalet 2004).
# For a choice between two arms that noise alone decides, the covariance is about this part of
# the variance of the rows on which another sample would choose otherwise.
_SHARED_NOISE = 0.7


@dataclass(frozen=True, repr=False, eq=False)
class Leaderboard:
    """What :func:`mtum.compare` returns. Values are net of costs, per unit.

    An interval is wider where noise decides an entry's offers, since the folds then share it.

    Attributes
    ----------
    table : DataFrame
        A row per model and baseline, best first: value, se, low and high; the paired gain over
        the best single offer, with gain_se, gain_low and gain_high; and the share treated.
    verdict : str
        The conclusion in words. It is stricter than the intervals: it allows for the number of
        models.
    winner : name or None
        The entry that clearly beats all others, if there is one.
    clear_gains : list of names
        The models that clearly beat the best single offer.
    pairs : DataFrame
        The paired difference between every two entries.
    fold_values : DataFrame
        Each entry's value within each fold.
    recommendations : DataFrame
        Each entry's held-out arm for each row.
    predictions : dict of DataFrame
        Each model's held-out predicted outcomes, a column per arm. A learned policy has none.
    outcomes : DataFrame
        The cross-fitted predictions that all entries are scored with, a column per arm.
    propensity : DataFrame or Series
        Each row's chance of every arm; a Series if only the received arm's was given.
    allowed : ndarray of shape (n_units, n_arms)
        Whether each row is eligible for each arm, and like rows on which it was tested.
    scores : DataFrame
        Each row's net doubly robust score under each arm.
    folds : ndarray
        The fold in which each row was held out.
    data : Experiment
        The checked input, with group codes, weights, and any propensities given or modelled.

    Examples
    --------
    >>> import mtum
    >>> data = mtum.datasets.make_campaign(2_000)
    >>> models = {"sma": mtum.SeparateModels(control="none")}
    >>> board = mtum.compare(models, data.X, data.y, treatment=data.treatment)
    >>> board.difference("sma", "treat nobody").low > 0
    True
    """

    data: Experiment
    folds: Array
    predictions: dict[Hashable, pd.DataFrame]
    outcomes: pd.DataFrame
    scores: pd.DataFrame
    # Arm codes by entry, and the evaluator of net value.
    policies: dict[Hashable, Array]
    evaluator: Evaluator
    economics: Economics
    allowed: Array
    # By entry, on a sample of rows: the arms that it gave, and those that it might have given.
    switches: dict[Hashable, tuple[Array, Array]]
    # The standard error of each arm's mean.
    arm_errors: Array

    def difference(self, first: Hashable, second: Hashable = BEST_SINGLE) -> Estimate:
        """Estimate what one entry gains over another, paired on the same rows.

        Parameters
        ----------
        first : name
            A model, "best single offer" or "treat nobody".
        second : name
            The entry to subtract.

        Returns
        -------
        gain : Estimate
        """
        return self._estimate(self._gain(first) - self._gain(second), first, second)

    def beats(self, first: Hashable, second: Hashable) -> bool:
        """Say whether one entry clearly beats another, allowing for the number of models.

        Parameters
        ----------
        first : name
            The entry that may be better.
        second : name
            The entry that may be worse.

        Returns
        -------
        clear : bool
        """
        return self.difference(first, second).clearly_positive(tries=max(len(self.models), 1))

    def evaluate(self, recommended: Column, against: Hashable | None = None) -> Estimate:
        """Score another policy, which must not have seen these rows.

        Parameters
        ----------
        recommended : arm name, or array-like of shape (n_units,)
            The policy. It is refused if it gives an arm to rows that could not get it.
        against : name, optional
            An entry of the board to subtract.

        Returns
        -------
        value : Estimate
            The net value per unit, or the gain over ``against``.
        """
        shared_index(data=self.scores, recommended=recommended)
        policy = read_policy(recommended, self.data.arms, self.data.index)
        require_support(self.data, policy)
        gain = self.evaluator.gain(policy)
        if against is None:
            return self.evaluator.estimate(self._untreated + gain)
        return self._estimate(gain - self._gain(against), against)

    def uplift(self, name: Hashable) -> pd.DataFrame:
        """Give a model's held-out predicted uplift, for curves and Qini.

        Parameters
        ----------
        name : name
            One of the models. A learned policy predicts no uplift.

        Returns
        -------
        uplift : DataFrame of shape (n_units, n_treatments)
            It carries each row's fold, so that mtum's metrics rank rows within folds. If you
            turn it into an array, pass them ``folds=board.folds`` as well.
        """
        if name not in self.predictions:
            raise ValueError(
                f"{name!r} is not among the models that predict uplift: "
                f"{listing(self.predictions) or 'there are none'}."
            )
        outcomes = self.predictions[name].to_numpy()
        uplift = self.data.arms.frame(outcomes[:, 1:] - outcomes[:, :1], self.data.index)
        return with_folds(uplift, self.folds)

    @property
    def models(self) -> list[Hashable]:
        """The names of the entries, other than the two baselines."""
        return [name for name in self.policies if name not in (NOBODY, BEST_SINGLE)]

    @cached_property
    def table(self) -> pd.DataFrame:
        names = pd.Index(list(self.policies), name="model", tupleize_cols=False)
        values = (
            self._estimate(self._untreated + self._gain(name), name) for name in self.policies
        )
        table = estimate_table(values, names)
        gains = estimate_table(map(self.difference, self.policies), names)
        table[["gain", "gain_se", "gain_low", "gain_high"]] = gains.to_numpy()
        table["treated"] = [self.evaluator.weigh(arm != 0).mean() for arm in self.policies.values()]
        # The sort is stable and baselines come first, so a tie goes to the simpler policy.
        return table.sort_values("value", ascending=False, kind="stable")

    @cached_property
    def pairs(self) -> pd.DataFrame:
        pairs = list(combinations(self.table.index, 2))
        index = pd.MultiIndex.from_tuples(pairs, names=["first", "second"])
        return estimate_table((self.difference(*pair) for pair in pairs), index)

    @cached_property
    def fold_values(self) -> pd.DataFrame:
        weigh, scores = self.evaluator.weigh, self.evaluator.scores
        sizes = np.bincount(self.folds, self.evaluator.weight)
        values = {
            name: np.bincount(self.folds, weigh(scores(policy).total)) / sizes
            for name, policy in self.policies.items()
        }
        return pd.DataFrame(values).rename_axis("fold")

    @cached_property
    def recommendations(self) -> pd.DataFrame:
        columns = {name: self.data.arms.decode(arm) for name, arm in self.policies.items()}
        return pd.DataFrame(columns).set_axis(self.data.index)

    @property
    def propensity(self) -> pd.DataFrame | pd.Series:
        return self.data.labelled_propensity()

    @property
    def clear_gains(self) -> list[Hashable]:
        return [name for name in self._contenders if self.beats(name, BEST_SINGLE)]

    @property
    def winner(self) -> Hashable | None:
        return None if self._rivals else self._contenders[0]

    @property
    def verdict(self) -> str:
        leader = self._contenders[0]
        if self.winner == BEST_SINGLE:
            return "The best single offer wins: every model does clearly worse."
        if self.winner is not None:
            return (
                f"{leader!r} wins: it clearly beats every other entry, and gains "
                f"{self.difference(leader)} per unit over the best single offer."
            )
        if not self.clear_gains:
            return "There is no clear winner: no model clearly beats the best single offer."
        return (
            f"There is no clear winner: {leader!r} leads, but cannot be told from "
            f"{listing(self._rivals)}. Personalising pays, though: the best single offer is "
            f"clearly beaten by {listing(self.clear_gains)}."
        )

    def __repr__(self) -> str:
        return f"{self._shown().to_string()}\n{self.verdict}"

    def _repr_html_(self) -> str:
        return f"{self._shown().to_html(border=0)}\n<p>{escape(self.verdict)}</p>"

    def _shown(self) -> pd.DataFrame:
        places = Estimate(0, self.table["se"].max()).places
        shown = self.table.drop(columns=["se", "gain_se"]).round(places).round({"treated": 2})
        return shown.rename_axis(None) + 0.0

    def _estimate(self, result: Linearized, first: Hashable, second: Hashable = NOBODY) -> Estimate:
        """Attach an interval, which is wider the more the entries' offers owe to noise."""
        one_hot = np.eye(len(self.data.arms))
        changes = [
            one_hot[own] - one_hot[other]
            for own, other in (self.switches[first], self.switches[second])
        ]
        shared = _SHARED_NOISE * ((changes[0] - changes[1]) ** 2).mean(axis=0)
        estimate = self.evaluator.estimate(result)
        return replace(estimate, se=float(np.sqrt(estimate.se**2 + shared @ self.arm_errors**2)))

    @cached_property
    def outcome_evaluator(self) -> Evaluator:
        return Evaluator(self.data, self.outcomes.to_numpy())

    @cached_property
    def _untreated(self) -> Linearized:
        return self.evaluator.mean(self.evaluator.scores(0))

    @cached_property
    def _gains(self) -> dict[Hashable, Linearized]:
        return {name: self.evaluator.gain(policy) for name, policy in self.policies.items()}

    def _gain(self, name: Hashable) -> Linearized:
        if name not in self.policies:
            raise ValueError(f"{name!r} is not on the board, which has {listing(self.policies)}.")
        return self._gains[name]

    @property
    def _contenders(self) -> list[Hashable]:
        # The best single offer is itself "nobody" wherever that pays best.
        return [name for name in self.table.index if name != NOBODY]

    @property
    def _rivals(self) -> list[Hashable]:
        leader, *others = self._contenders
        return [name for name in others if not self.beats(leader, name)]
