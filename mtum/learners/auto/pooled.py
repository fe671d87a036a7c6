"""What the outcome, pooled over the arms, says about the effects.

With fixed shares e_k, the pooled outcome is mu_0(x) + sum_k e_k tau_k(x). So an effect leaves a
trace in it, measured on all the rows. The R-loss discards that trace, because mu_0 could cancel
or mimic it. Here mu_0 gets a prior of its own, on the same basis, and the trace counts as far as
mu_0 is unlikely to explain it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mtum.learners.auto.basis import Basis, Term
from mtum.learners.auto.loss import Loss
from mtum.typing import Array

# The weight of the pooled outcome's likelihood, which is less exact than the R-loss.
_TRUST = 0.5
# How many times larger mu_0's terms are expected to be than an effect's.
_SIZE = 3.0


class Trace(NamedTuple):
    """The pooled outcome's sums, about its mean, for every term but the 1."""

    information: Array
    # A row for each target.
    scores: Array
    # The effects' patterns with their trace as a last column, and mu_0's as a last row.
    patterns: Array


class Pooled(NamedTuple):
    """The baseline, as the effects' fit needs it."""

    # By row: the baseline on the link's scale, times the link's slope.
    level: Array
    shares: Array
    # The baseline's leading terms.
    terms: list[Term]

    def moments(
        self, loss: Loss, basis: Basis, targets: Array, patterns: Array
    ) -> tuple[Array, Array, Trace]:
        """The R-loss's sums and the pooled outcome's, from one pass over the rows."""
        both = replace(loss, arms=np.column_stack([loss.arms, np.ones(len(loss))]))
        (gram,), scores = both.moments(basis, np.vstack([targets, self.level]))
        one = -len(basis.terms)
        own, sums = gram[one:, one:], scores[:-1, 0, one:] + scores[-1, 0, one:]
        means = own[0, 1:] / own[0, 0]
        # The last feature is the baseline itself, which would explain the outcome trivially.
        last = loss.binned.shape[1] - 1
        kept = np.array([all(basis.factors[k].feature < last for k in t) for t in basis.terms[1:]])
        trace = Trace(
            _TRUST * np.outer(kept, kept) * (own[1:, 1:] - np.outer(own[0, 1:], means)),
            _TRUST * kept * (sums[:, 1:] - sums[:, :1] * means),
            np.block([[patterns, patterns @ self.shares[:, None]], [0 * self.shares, _SIZE]]),
        )
        return gram[:one, :one], scores[:-1, 0, :one], trace
