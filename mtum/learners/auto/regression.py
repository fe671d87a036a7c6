"""A loss as a quadratic in the coefficients, and each candidate's posterior under it."""

import numpy as np
from scipy.linalg import block_diag

from mtum.learners.auto.candidates import Dictionary
from mtum.learners.auto.pooled import Trace
from mtum.learners.auto.susie import Sampler
from mtum.typing import Array

# The prior variance of an arm's average effect, which is wide enough to leave it unshrunk.
_FLAT = 1e3
# A step that makes the noise this many times smaller is worth a fit of its own.
QUIETER = 1.15
# The sampler's sweeps: for a fit that need only be rough, and for one with many modes to visit.
FEW_SWEEPS, MANY_SWEEPS = 24, 200


class Regression:
    """A loss's sums, with a row of ``scores`` for each target.

    The sampler does not see the treatments' intercepts, which are profiled out. It uses the
    sums ``within`` groups in place of the loss's own, if there are any.
    """

    def __init__(
        self,
        dictionary: Dictionary,
        total: float,
        gram: Array,
        scores: Array,
        trace: Trace | None = None,
        within: tuple[Array, Array] | None = None,
    ) -> None:
        self.gram, self.scores, self.total = gram, scores, total
        self.width, self.n_terms = dictionary.patterns.shape[1], len(dictionary.basis.terms)
        self.first = first = np.arange(len(gram)) % self.n_terms == 0
        self.intercept_variance, self.slopes, information, self.profiled = _profile(
            gram, scores, first
        )
        by_term = information.diagonal().reshape(self.width, -1).sum(axis=0).clip(0)
        variance, patterns = by_term / (gram.diagonal()[first].sum() or 1), dictionary.patterns
        if within:
            information, self.profiled = _profile(*within, first)[2:]
        if trace:
            information, patterns = block_diag(information, trace.information), trace.patterns
            self.profiled = np.hstack([self.profiled, trace.scores])
        menus, self.candidates = dictionary.priors(variance, pooled=bool(trace))
        if menus:
            self.sampler = Sampler(menus, patterns, np.ascontiguousarray(information))

    def one_term(self, term: int) -> Array:
        """Least squares on one term alone."""
        own, theta = slice(term, None, self.n_terms), np.zeros(len(self.gram))
        gram = self.gram[own, own] + np.eye(self.width) / _FLAT
        theta[own] = np.linalg.solve(gram, self.scores[0, own])
        return theta

    def sample(
        self, candidate: str, precision: float, sweeps: int, target: int = 0
    ) -> tuple[Array, Array]:
        """A candidate's posterior mean, and how far each draw lies from it."""
        effects = self.candidates[candidate]
        mean, draws = self.sampler.sample(effects, self.profiled[target], precision, sweeps)
        others = np.vstack([mean, draws - mean])[:, : self.slopes.shape[1]]
        full = np.empty((len(others), len(self.gram)))
        full[:, ~self.first], full[:, self.first] = others, -others @ self.slopes.T
        return self.one_term(0) + full[0], full[1:]

    def precision(self) -> float:
        """The noise was measured around constant effects. How many times less does a fit leave?"""
        if not self.candidates:
            return 1.0
        both = np.array([self.one_term(0), self.sample("sparse", 1.0, FEW_SWEEPS)[0]])
        before, after = self.total + np.sum((both @ self.gram - 2 * self.scores[0]) * both, axis=1)
        ratio = before / max(after, 1e-4 * before) if before > 0 else 1.0
        return ratio if ratio > QUIETER else 1.0


def _profile(gram: Array, scores: Array, first: Array) -> tuple[Array, Array, Array, Array]:
    """The intercepts' variance and their slopes on the rest; the rest's information and scores."""
    variance = np.linalg.inv(gram[first][:, first] + np.eye(first.sum()) / _FLAT)
    cross = gram[first][:, ~first]
    slopes = variance @ cross
    information = gram[~first][:, ~first] - cross.T @ slopes
    return variance, slopes, information, scores[:, ~first] - scores[:, first] @ slopes
