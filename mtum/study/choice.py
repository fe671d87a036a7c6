"""Choose the plan that is expected to earn most, and then say how sure that is."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from mtum.metrics.estimate import Estimate
from mtum.study.leaderboard import NOBODY, Leaderboard
from mtum.study.single import first_allowed, single_offer_gains
from mtum.typing import Array

# Where customers are alike, a posterior mean still promises about this many standard errors.
_FLATTERY = 0.25
# Personalising is not worth its trouble for less than this part of what one offer gains.
_NEGLIGIBLE = 0.02


@dataclass(frozen=True)
class Choice:
    """The model to follow, or None to treat customers alike. It holds no rows."""

    model: Hashable | None
    # Arm codes, best single offer first. Those after control are never given.
    order: Array
    # Each arm's mean good outcome.
    means: Array

    @property
    def best_arm(self) -> int:
        return int(self.order[0])

    def single(self, allowed: Array) -> Array:
        """Each row's arm under the best single offer, or the next best where that is barred."""
        return first_allowed(self.order, allowed)


def best_single_offer(board: Leaderboard, means: Array) -> tuple[Choice, Estimate]:
    """Choose one offer on all rows, and forecast its net gain per customer over control.

    The forecast scores each fold on the offer that the other folds pick, so it gives no credit
    for the luck of coming first. If it is a loss, the choice is to make no offer.
    """
    net, allowed = board.evaluator, board.allowed
    *by_fold, overall = single_offer_gains(net, allowed, board.folds)
    order = np.argsort(-overall, kind="stable")
    if order[0]:
        orders = np.argsort(-np.array(by_fold), kind="stable")
        # Whether to make an offer at all is settled below, so each fold tries its best one.
        tried = np.array([[*own[own > 0][:1], *own] for own in orders])
        rehearsed = net.gain(first_allowed(tried[board.folds], allowed))
        forecast = net.estimate(rehearsed)
        if forecast.value > 0:
            # Where folds pick otherwise than the whole does, that doubt belongs in the interval.
            doubt = net.gain(first_allowed(order, allowed)).value - forecast.value
            forecast = replace(forecast, se=float(np.hypot(forecast.se, doubt)))
            return Choice(None, order, means), forecast
    return Choice(None, np.array([0, *order[order > 0]]), means), Estimate(0.0, 0.0)


def expected_edge(edge: Estimate, promised: float | None, shrunken: bool) -> float:
    """Shrink the measured edge toward what was to be expected, by the precision of each.

    A held-out test of a policy is unbiased but noisy. What a model ``promised`` is steady, and
    nearly right if it is a posterior mean, which is ``shrunken`` already. Any other model's
    promise only says how large the edge could be.
    """
    noise = edge.margin / 2
    prior, spread = 0.0, noise if promised is None else promised
    if shrunken:
        prior, spread = spread - _FLATTERY * noise, spread / 2
    if not spread:
        return 0.0
    return float((prior * noise**2 + edge.value * spread**2) / (noise**2 + spread**2))


def worth_personalising(
    board: Leaderboard, name: Hashable, expected: float, single: Estimate, min_gain: float
) -> bool:
    """Whether following a model is ``expected`` to add enough, and is not forecast to lose."""
    enough = expected > max(min_gain, _NEGLIGIBLE * single.value)
    return enough and board.difference(name, NOBODY).value > 0
