"""A study's decision, ready to apply to new lists. It holds no customer's row."""

import warnings
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mtum.arrays import picked
from mtum.inputs import listing
from mtum.inputs.columns import by_partition, is_partitioned
from mtum.inputs.names import find_label
from mtum.metrics.estimate import Estimate
from mtum.nuisance.learner import draw_seed
from mtum.policy.offers import read_budget, read_capacity
from mtum.study.logs import measure_gain
from mtum.study.reading import read_frame
from mtum.study.scoring import Scored, Scorer
from mtum.study.sending import Lottery
from mtum.typing import Array, ByArm, Features
from mtum.versioned import Versioned

# The rows of a list that seed its lots, so that other lists and partitions draw other lots.
_SEEDING_ROWS = 1_000


class Assigner:
    """What a study and its plan can both do."""

    _scorer: Scorer

    def assign(
        self,
        table: Features,
        budget: float | None = None,
        *,
        capacity: ByArm = None,
        worst_case: bool | float = False,
        holdout: float = 0,
        explore: float = 0,
        random_state: int | None = None,
    ) -> pd.DataFrame:
        """Choose an offer for each row of a new table. Warns if its features have drifted.

        Nobody gets an arm that they are not eligible for, or that the experiment did not give to
        customers like them. The budget and capacities hold for what is really sent.

        Parameters
        ----------
        table : DataFrame
            It needs the features, and any columns of values, costs or eligibility. Others, such
            as IDs, are passed through. A Dask DataFrame is scored by partition, with no limits,
            total or drift check.
        budget : float, optional
            The most to spend on the whole table. Triggered costs count at their expected amount.
        capacity : dict, optional
            The most customers for each treatment named.
        worst_case : bool or float
            Keep to the budget whatever triggered costs come to. True is for an outcome of 0 or 1.
            For an amount, such as revenue, give the most that it can be for one customer.
        holdout : float
            The share of customers, drawn by lot, who get control, so that ``evaluate`` can
            measure the plan.
        explore : float
            The share who get any arm allowed to them, by lot, so that the next analysis can
            learn about arms that the plan passes over. Give it the log, with
            ``treatment="sent"`` and ``propensity="propensity"``.
        random_state : int, optional
            Seeds the lots, together with the table itself. By default, the study's seed.

        Returns
        -------
        offers : DataFrame
            The table, with ``recommended`` added; with a holdout or exploration, also ``sent``
            and ``propensity``, the chance of the arm sent. ``expected_cost`` and ``expected_gain``
            (after costs, over control) are those of the arm sent, and the gain is corrected by
            what held-out rows showed. ``attrs["forecast"]`` holds the value, low and high of the
            total gain; ``attrs["drifted"]`` the features that have drifted; and
            ``attrs["model"]`` the name of the model followed, or None.

        Examples
        --------
        >>> import mtum
        >>> past, new = (mtum.datasets.make_campaign(2_000, random_state=seed) for seed in (0, 1))
        >>> study = mtum.analyze(
        ...     past.frame, treatment="offer", control="none", outcome="bought", features=["age"],
        ...     value=400, cost={"email": 1, "voucher": 4}, models={"sma": mtum.SeparateModels()},
        ... )
        >>> log = study.assign(new.X, budget=1_000, holdout=0.1, explore=0.05)
        >>> bool(log["expected_cost"].sum() <= 1_000), list(log.columns[-2:])
        (True, ['sent', 'propensity'])
        """
        scorer, terms = self._scorer, self._scorer.terms
        limit = read_budget(budget, terms.priced)
        if hasattr(capacity, "items"):
            named = scorer.crossing.by_name(capacity).items()
            found = ((find_label(k, scorer.arms, "capacity arm", "arms"), v) for k, v in named)
            capacity = {arm: most for arm, most in found if arm in terms.arms.names}
        seed = scorer.seed if random_state is None else draw_seed(random_state)
        limits = (limit, read_capacity(capacity, terms.arms), worst_case)
        options = (Lottery(holdout, explore), seed, *limits)
        if is_partitioned(table):
            if budget is not None or capacity is not None:
                raise ValueError("A budget or capacity spans all partitions. Pass table.compute().")
            return by_partition(lambda x: self._assign(x, scorer.score(x), *options)[0], table)
        table = read_frame(table)
        if not len(table):
            raise ValueError("table has no rows. Check the filter or file that produced it.")
        scored = scorer.score(table)
        drift = scorer.population.drift(scored.X)
        drifted = drift.index[drift["drifted"]].tolist()
        offers, planned, total = self._assign(table, scored, *options)
        for message in self._warnings(scored, drifted, total.value < 0 < planned.max()):
            warnings.warn(message, stacklevel=2)
        offers.attrs = {
            "forecast": {"value": total.value, "low": total.low, "high": total.high},
            "drifted": drifted,
            "model": scorer.choice.model if planned is scored.chosen else scorer.leader,
            "budget": None if budget is None else limit,
        }
        return offers

    def evaluate(
        self, log: Features, outcome: Hashable, *, success: Any = None, groups: Hashable = None
    ) -> Estimate:
        """Measure what the recommended offers earned, against the customers held out.

        Parameters
        ----------
        log : DataFrame
            What ``assign`` returned with a holdout or exploration, with the outcome added.
            The logs of several months may be concatenated.
        outcome : column name
            Known in every row.
        success : label or list of labels, optional
            What to count, when the outcome holds labels such as "bought".
        groups : column name, optional
            Households, or customers who recur in the log.

        Returns
        -------
        gain : Estimate
            Per customer on the list and after costs, if all had got the arm recommended for them
            and not control.

        Examples
        --------
        >>> import mtum
        >>> past, new = (mtum.datasets.make_campaign(8_000, random_state=seed) for seed in (0, 1))
        >>> study = mtum.analyze(
        ...     past.frame, treatment="offer", control="none", outcome="bought", features=[]
        ... )
        >>> log = study.assign(new.X, holdout=0.2)
        >>> log["bought"] = [new.truth.potential.at[row, arm] for row, arm in log["sent"].items()]
        >>> study.evaluate(log, outcome="bought").low > 0
        True
        """
        return measure_gain(
            read_frame(log), self._scorer.terms, self._scorer.minimize, outcome, success, groups
        )

    def drift(self, table: Features) -> pd.DataFrame:
        """Compare a new table's features with the experiment's.

        Parameters
        ----------
        table : DataFrame
            It needs the features.

        Returns
        -------
        drift : DataFrame, a row per feature
            ``shift`` is the share of rows that would have to change category or decile for the
            two to agree. ``drifted`` is true where it exceeds 0.1 with ``p_value`` under 0.001.

        Examples
        --------
        >>> import mtum
        >>> past = mtum.datasets.make_campaign(1_000).frame
        >>> study = mtum.analyze(
        ...     past, treatment="offer", control="none", outcome="bought", features=["age"],
        ...     models={"sma": mtum.SeparateModels()},
        ... )
        >>> study.drift(past[past["age"] > 50])["drifted"].to_dict()
        {'age': True}
        """
        population = self._scorer.population
        return population.drift(population.features_of(read_frame(table)))

    def _assign(
        self,
        table: pd.DataFrame,
        scored: Scored,
        lottery: Lottery,
        seed: int,
        budget: float,
        room: Array,
        worst_case: bool | float,
    ) -> tuple[pd.DataFrame, Array, Estimate]:
        """The table with its offers, the arms recommended, and the total gain of those sent."""
        arms = self._scorer.terms.arms
        charge = scored.offers.charge(worst_case, self._scorer.highest, self._scorer.zero_or_one)
        first = scored.X.head(_SEEDING_ROWS).assign(**{" ": 0})
        rng = np.random.default_rng([seed, len(table), pd.util.hash_pandas_object(first).sum()])
        recommend = partial(scored.ration, charge, rng.permutation(len(table)))
        drawn = {}
        if lottery:
            open_arms = scored.offers.allowed & (room > 0)
            planned, sent, chance = lottery.send(recommend, open_arms, charge, budget, room, rng)
            drawn = {"sent": arms.decode(sent).array, "propensity": chance}
        else:
            planned = sent = recommend(budget, room)
        gains, total = scored.gains(sent)
        added = {
            "recommended": arms.decode(planned).array,
            "expected_cost": picked(scored.offers.spend, sent),
            "expected_gain": gains,
            **drawn,
        }
        if taken := [name for name in added if name in table.columns]:
            raise ValueError(f"table already has {listing(taken)}. Rename or drop that first.")
        return table.assign(**added), planned, total

    def _warnings(self, scored: Scored, drifted: list[Hashable], loses: bool) -> Iterator[str]:
        if drifted:
            features = self._scorer.population.encoder.features
            dated = any(each.kind == "date" and each.name in drifted for each in features)
            yield (
                f"These customers differ from the experiment's in {listing(drifted)}, so the "
                "forecast may not hold. See study.drift(table)."
                + " Dates always move on: use days since instead."
                * dated
            )
        if unknown := np.count_nonzero(~scored.tested[:, 1:].any(axis=1)):
            yield (
                f"{unknown:,} customers get {listing([self._scorer.terms.arms.control])}, because "
                "the experiment could not compare any offer with it on people like them."
            )
        if loses:
            yield "On this list the offers are forecast to lose. See attrs['forecast']."


@dataclass(frozen=True, repr=False, eq=False)
class Plan(Assigner, Versioned):
    """What ``Study.plan`` returns: it assigns as the study does, and is small enough to deploy.

    It keeps the fitted model, the terms, and summaries of the experiment. It keeps no row, and
    no label that fewer than ten customers share, unless the model is one that memorises its
    rows, as nearest neighbours do. Its pickle records mtum's version.

    Examples
    --------
    >>> import pickle
    >>> import mtum
    >>> table = mtum.datasets.make_campaign(2_000).frame
    >>> columns = {"treatment": "offer", "outcome": "bought", "features": []}
    >>> study = mtum.analyze(table, control="none", **columns)
    >>> plan = pickle.loads(pickle.dumps(study.plan()))
    >>> plan.assign(table).equals(study.assign(table))
    True
    """

    _scorer: Scorer

    def __repr__(self) -> str:
        choice, names = self._scorer.choice, self._scorer.terms.arms.names
        best = listing([names[choice.best_arm]])
        action = f"give {best}" if choice.model is None else f"follow {choice.model!r}"
        return f"Plan({action}, among {listing(names)})"
