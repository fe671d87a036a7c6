"""Fit the candidates from one pass of sums, and blend them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mtum.learners.auto.basis import Basis, Factor
from mtum.learners.auto.candidates import Dictionary, make_patterns
from mtum.learners.auto.labels import label_effects
from mtum.learners.auto.loss import Loss
from mtum.learners.auto.screening import screen
from mtum.learners.auto.stack import stack_weights
from mtum.learners.auto.susie import Sampler
from mtum.typing import Array

# The weight that each candidate is expected to earn, and how firmly, in units of chi-squared.
_EXPECTED = pd.Series(
    {"constant": 1, "proportional": 1, "linear": 2, "smooth": 2, "sparse": 40, "robust": 120}
)
_CAUTION = 30.0
# The prior variance of an arm's average effect, which is wide enough to leave it unshrunk.
_FLAT = 1e3
# A step that makes the noise this many times smaller is worth a fit of its own.
_QUIETER = 1.15
# The sampler's sweeps: for a fit that need only be rough, and for one with many modes to visit.
_FEW_SWEEPS, _MANY_SWEEPS = 24, 200


@dataclass(frozen=True)
class Stack:
    """The fitted candidates and their blend."""

    basis: Basis
    # Shape (n_candidates, n_treatments, n_terms).
    coefficients: Array
    weights: pd.Series
    gains: pd.Series
    # By treatment, the posterior covariance of its coefficients.
    covariance: Array

    @property
    def blend(self) -> Array:
        """Shape (n_treatments, n_terms)."""
        return np.tensordot(self.weights.to_numpy(), self.coefficients, 1)

    def extended(self, means: list[Factor], spreads: list[Factor], to: Array) -> "Stack":
        """Add a function per treatment ``to`` some candidates, with its standard deviation."""
        factors, width = [*self.basis.factors, *means, *spreads], len(means)
        terms = [*self.basis.terms, *((k,) for k in range(len(self.basis.factors), len(factors)))]
        added = np.multiply.outer(to, np.eye(width, 2 * width))
        covariance = np.pad(self.covariance, [(0, 0), (0, 2 * width), (0, 2 * width)])
        covariance[range(width), range(-width, 0), range(-width, 0)] = 1
        coefficients = np.concatenate([self.coefficients, added], axis=2)
        return Stack(Basis(factors, terms), coefficients, self.weights, self.gains, covariance)


def fit_stack(loss: Loss, factors: list[Factor], relevance: Array, *, tails: bool) -> Stack:
    """Minimise the loss under each prior. ``tails`` says whether the noise may be long-tailed."""
    loss, unit = replace(loss, folds=np.zeros_like(loss.folds)).standardised()
    capped = loss.winsorised() if tails else loss
    quieter = capped.weight[0] / loss.weight[0]
    losses = [loss, capped] if quieter > _QUIETER else [loss]
    dictionary, _ = _search(losses[-1], factors, relevance)
    grams, scores = loss.moments(dictionary.basis, np.array([each.target for each in losses]))
    sums = _Regression(dictionary, grams[0], scores[:, 0], loss.weight @ loss.target**2)

    thetas = {"constant": sums.one_term(0)}
    if any(factor.kind == "reciprocal" for factor in factors):
        thetas = {"constant": sums.one_term(1), "proportional": thetas["constant"]}
    precision, flattery = sums.precision(), dict.fromkeys(thetas, 0.0)
    fits = {name: (name, 0, 1.0) for name in sums.candidates}
    if fits and len(losses) > 1:
        fits["robust"] = ("sparse", 1, quieter)
    # How much noise each target has in common with the outcome.
    residuals = [each.residual() for each in losses]
    shared = [loss.weight @ (residuals[0] * each) for each in residuals]
    within = {}
    for name, (prior, target, factor) in fits.items():
        sweeps = _MANY_SWEEPS if prior == "sparse" else _FEW_SWEEPS
        thetas[name], apart = sums.sample(prior, precision * factor, sweeps, target)
        # How far a posterior mean follows the noise is its posterior variance (Stein 1981).
        kept = shared[target] / shared[0]
        flattery[name] = factor * kept * np.sum(apart @ sums.gram * apart) / len(apart)
        if prior == "sparse":
            within[name] = apart

    names, theta = list(thetas), np.array(list(thetas.values()))
    explained = theta @ sums.scores[0] - list(flattery.values())
    errors = sums.total - explained - explained[:, None] + theta @ sums.gram @ theta.T
    gains = pd.Series(precision * (errors[0, 0] - errors.diagonal()), names, name="gain")
    weights = _weigh(precision * errors, names)

    # The doubt within the sparse candidates, and then that between all of them.
    rows = [
        np.sqrt(_EXPECTED[name] / _EXPECTED[list(within)].sum() / len(apart)) * apart
        for name, apart in within.items()
    ]
    rows.append(np.sqrt(weights.to_numpy())[:, None] * (theta - weights.to_numpy() @ theta))
    by_arm = np.vstack(rows).reshape(-1, sums.width, len(dictionary.basis.terms)).swapaxes(0, 1)
    covariance = by_arm.swapaxes(1, 2) @ by_arm
    covariance[:, 0, 0] += sums.intercept_variance.diagonal() / precision
    coefficients = theta.reshape(len(theta), sums.width, -1)
    stack = Stack(dictionary.basis, coefficients, weights, gains, covariance)
    for means, spreads in label_effects(losses[-1], stack.basis, stack.blend, precision):
        stack = stack.extended(means, spreads, np.isin(names, list(fits)))
    return replace(
        stack, coefficients=unit * stack.coefficients, covariance=unit**2 * stack.covariance
    )


def fit_without_each_fold(
    loss: Loss, factors: list[Factor], relevance: Array
) -> tuple[Basis, Array, Array]:
    """Fit the sparse candidate roughly, once for each fold that is left out.

    Returns the basis; coefficients of shape (n_folds, n_coefficients); and by feature, the log
    Bayes factor for its having an effect by itself.
    """
    loss, unit = loss.standardised()
    dictionary, evidence = _search(loss, factors, relevance)
    grams, scores = loss.moments(dictionary.basis, loss.target[None])
    totals = np.bincount(loss.folds, loss.weight * loss.target**2)
    by_fold = (grams, scores.swapaxes(0, 1), totals)
    thetas, precision = [], 0.0
    for gram, score, total in zip(*(part.sum(axis=0) - part for part in by_fold), strict=True):
        sums = _Regression(dictionary, gram, score, total)
        precision = precision or sums.precision()
        fitted = sums.candidates and sums.sample("sparse", precision, _FEW_SWEEPS)
        thetas.append(fitted[0] if fitted else sums.one_term(0))
    return dictionary.basis, unit * np.array(thetas), evidence


def _search(loss: Loss, factors: list[Factor], relevance: Array) -> tuple[Dictionary, Array]:
    width = loss.arms.shape[1]
    found = screen(loss, factors, relevance, make_patterns(width))
    return Dictionary(factors, relevance, found, len(loss), width), found.evidence


def _weigh(errors: Array, names: list[str]) -> pd.Series:
    """Stack the candidates, given the inner products that their errors will have on new rows."""
    sizes, axes = np.linalg.eigh(errors)
    # Any rows with the same inner products give the same blend.
    rows = (axes * np.sqrt(sizes.clip(0))).T
    return pd.Series(
        stack_weights(rows, _EXPECTED[names].to_numpy(), _CAUTION), names, name="weight"
    )


class _Regression:
    """A loss as a quadratic in the coefficients, with a row of ``scores`` for each target.

    The sampler does not see the treatments' intercepts, which are profiled out.
    """

    def __init__(self, dictionary: Dictionary, gram: Array, scores: Array, total: float) -> None:
        self.gram, self.scores, self.total = gram, scores, total
        self.width, self.n_terms = dictionary.patterns.shape[1], len(dictionary.basis.terms)
        self.first = first = np.arange(len(gram)) % self.n_terms == 0
        self.intercept_variance = np.linalg.inv(gram[first][:, first] + np.eye(self.width) / _FLAT)
        cross = gram[first][:, ~first]
        self.slopes = self.intercept_variance @ cross
        information = gram[~first][:, ~first] - cross.T @ self.slopes
        self.profiled = scores[:, ~first] - scores[:, first] @ self.slopes
        by_term = information.diagonal().reshape(self.width, -1).sum(axis=0).clip(0)
        menus, self.candidates = dictionary.priors(by_term / (gram.diagonal()[first].sum() or 1))
        if menus:
            self.sampler = Sampler(menus, dictionary.patterns, np.ascontiguousarray(information))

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
        full = np.empty((len(draws) + 1, len(self.gram)))
        full[:, ~self.first] = others = np.vstack([mean, draws - mean])
        full[:, self.first] = -others @ self.slopes.T
        return self.one_term(0) + full[0], full[1:]

    def precision(self) -> float:
        """The noise was measured around constant effects. How many times less does a fit leave?"""
        if not self.candidates:
            return 1.0
        both = np.array([self.one_term(0), self.sample("sparse", 1.0, _FEW_SWEEPS)[0]])
        before, after = self.total + np.sum((both @ self.gram - 2 * self.scores[0]) * both, axis=1)
        ratio = before / max(after, 1e-4 * before) if before > 0 else 1.0
        return ratio if ratio > _QUIETER else 1.0
