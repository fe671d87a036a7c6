"""Read the log of a campaign that was sent, and measure what its plan earned."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mtum.arrays import picked
from mtum.inputs import Arms, Experiment, as_numbers, listing
from mtum.inputs.experiment import read_groups
from mtum.inputs.names import find_column, unify_labels
from mtum.inputs.outcome import outcome_numbers, refuse_one_and_two
from mtum.metrics.estimate import Estimate
from mtum.metrics.scores import Evaluator
from mtum.study.terms import Terms
from mtum.typing import Array

_SIDES = Arms(("held out", "followed the plan"))
# In standard deviations.
_MISMATCH = 4.5
_column = partial(find_column, among="log's columns")


def read_sent(log: pd.DataFrame, arms: Arms) -> tuple[Array, Array]:
    """The codes of the arms recommended and sent, which are the same if no lots were drawn."""
    names = ["recommended", "sent" if "propensity" in log and "sent" in log else "recommended"]
    first, second = (
        arms.encode(unify_labels(_column(log, name, "column"), arms.names), name) for name in names
    )
    return first, second


def measure_gain(
    log: pd.DataFrame,
    terms: Terms,
    minimize: bool,
    outcome: Hashable,
    success: Any,
    groups: Hashable,
) -> Estimate:
    """Compare those who got their recommended offer with those held out from one.

    Each is weighted by the inverse of its propensity. Customers who were recommended control
    add nothing to the gain, and so no noise either.
    """
    if absent := [name for name in ("sent", "propensity") if name not in log]:
        raise ValueError(
            f"log lacks {listing(absent)}. Only a plan that held some customers out can be "
            "measured: pass the table from assign(..., holdout=0.1), with the outcome added."
        )
    planned, sent = read_sent(log, terms.arms)
    chance = as_numbers(log["propensity"], "propensity")
    if np.any((chance <= 0) | (chance > 1) | ((chance == 1) & (planned > 0))):
        raise ValueError(
            "propensity must be above 0, and below 1 wherever an offer was recommended. Keep the "
            "column as assign wrote it, and leave out any campaign that had no holdout."
        )
    y = outcome_numbers(_column(log, outcome, "outcome"), str(outcome), success=success, arm=sent)
    if unknown := np.count_nonzero(~np.isfinite(y)):
        raise ValueError(
            f"{outcome!r} is missing in {unknown:,} of {len(y):,} rows. If a blank means no "
            "response, fill it with 0. If those outcomes are truly unknown, drop the rows first."
        )
    if success is None:
        refuse_one_and_two(y, repr(outcome))
    if not planned.any():
        return Estimate(0.0, 0.0)
    good = float(np.isin(y, (0, 1)).all()) - y if minimize else y
    earned = picked(terms.economics(log).net(good[:, None]), sent)

    rows = (planned > 0) & ((sent == planned) | (sent == 0))
    side = (sent[rows] > 0).astype(np.intp)
    if (sizes := np.bincount(side, minlength=2)).min() < 2:
        raise ValueError(
            f"Of the customers who were recommended an offer, {sizes[1]:,} got it and {sizes[0]:,} "
            "were held out, too few to compare. Keep every row in the log, or hold out more."
        )
    # Each side stands for all who were recommended an offer, unless rows were dropped or changed.
    stands, rarest = np.bincount(side, 1 / chance[rows]), 1 / chance[rows][side == 0]
    spread = np.sqrt(stands.max() * (rarest @ rarest / stands[0] + (1 / chance[rows]).mean()))
    if y.min() == y.max() > 0 or abs(stands[1] - stands[0]) > _MISMATCH * spread:
        raise ValueError(
            f"log seems to have lost rows: {outcome!r} averages {y.mean():.3g}, and by their "
            f"propensities those who got their offer stand for {stands[1]:,.0f} customers, and "
            f"those held out for {stands[0]:,.0f}. Keep all rows, with sent as assign wrote it."
        )
    codes = None if groups is None else read_groups(_column(log, groups, "groups")[rows])
    data = Experiment(earned[rows], side, _SIDES, log.index[rows], None, codes, 1 / chance[rows])
    evaluator = Evaluator(data)
    return evaluator.estimate(evaluator.effect(1)) * float(np.mean(planned > 0))
