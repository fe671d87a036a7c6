"""Fit the candidates from one pass of sums, and blend them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from mtum.learners.auto.basis import Basis, Factor, Term
from mtum.learners.auto.candidates import Dictionary, make_patterns
from mtum.learners.auto.groups import Within, within_groups
from mtum.learners.auto.labels import label_effects
from mtum.learners.auto.loss import Loss
from mtum.learners.auto.pooled import Pooled
from mtum.learners.auto.regression import FEW_SWEEPS, MANY_SWEEPS, QUIETER, Regression
from mtum.learners.auto.screening import screen
from mtum.learners.auto.stack import stack_weights
from mtum.typing import Array

# The weight that each candidate is expected to earn, and how firmly, in units of chi-squared.
_EXPECTED = pd.Series(
    {"constant": 1, "proportional": 1, "linear": 2, "smooth": 2, "sparse": 40, "robust": 120}
)
_CAUTION = 30.0
# A row is outlying if it holds this share of the noise, and this many average rows' worth.
_OUTLYING_SHARE, _OUTLYING_ROWS = 0.05, 25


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


class _Candidate(NamedTuple):
    theta: Array
    # How much of its fit to the outcome is a fit to the noise.
    flattery: float = 0.0
    # How far each draw lies from ``theta``, if there are enough draws to measure doubt by.
    apart: Array | None = None


def fit_stack(
    loss: Loss,
    factors: list[Factor],
    relevance: Array,
    *,
    tails: bool,
    pooled: Pooled | None = None,
) -> Stack:
    """Minimise the loss under each prior. ``tails`` says whether the noise may be long-tailed."""
    loss, unit = replace(loss, folds=np.zeros_like(loss.folds)).standardised()
    capped = loss.winsorised() if tails else loss
    losses = [loss, capped] if capped.weight[0] / loss.weight[0] > QUIETER else [loss]
    within = within_groups(losses)
    searched = within.for_screening() if within else losses[-1]
    dictionary, _ = _search(searched, factors, relevance, pooled.terms if pooled else ())
    basis, sums = dictionary.basis, _sum_up(losses, dictionary, pooled, within)

    precision, plain = sums.precision(), {"constant": _Candidate(sums.one_term(0))}
    if any(factor.kind == "reciprocal" for factor in factors):
        plain = {"constant": _Candidate(sums.one_term(1)), "proportional": plain["constant"]}
    candidates = plain | _sample(sums, losses, basis, precision)
    theta = np.array([each.theta for each in candidates.values()])
    weights, gains = _weigh(sums, candidates, theta, precision)
    covariance = _covariance(sums, candidates, theta, weights.to_numpy(), precision)
    stack = Stack(basis, theta.reshape(len(theta), sums.width, -1), weights, gains, covariance)
    for means, spreads in label_effects(losses[-1], basis, stack.blend, precision):
        stack = stack.extended(means, spreads, ~weights.index.isin(plain))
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
    within = within_groups([loss])
    dictionary, evidence = _search(within.for_screening() if within else loss, factors, relevance)
    grams, scores = loss.moments(dictionary.basis, loss.target[None])
    totals = np.bincount(loss.folds, loss.weight * loss.target**2)
    by_fold = (grams, scores.swapaxes(0, 1), totals)
    thetas, precision = [], 0.0
    for fold in range(len(totals)):
        gram, score, total = (part.sum(axis=0) - part[fold] for part in by_fold)
        apart = within.without(fold).moments(dictionary.basis, gram) if within else None
        sums = Regression(dictionary, total, gram, score, within=apart)
        precision = precision or sums.precision()
        fitted = sums.candidates and sums.sample("sparse", precision, FEW_SWEEPS)
        thetas.append(fitted[0] if fitted else sums.one_term(0))
    return dictionary.basis, unit * np.array(thetas), evidence


def _search(
    loss: Loss, factors: list[Factor], relevance: Array, known: Sequence[Term] = ()
) -> tuple[Dictionary, Array]:
    width = loss.arms.shape[1]
    found = screen(loss, factors, relevance, make_patterns(width))
    return Dictionary(factors, relevance, found, known, len(loss), width), found.evidence


def _sum_up(
    losses: list[Loss], dictionary: Dictionary, pooled: Pooled | None, within: Within | None
) -> Regression:
    loss, basis, targets = losses[0], dictionary.basis, np.array([each.target for each in losses])
    if pooled:
        gram, scores, trace = pooled.moments(loss, basis, targets, dictionary.patterns)
    else:
        (gram,), by_fold = loss.moments(basis, targets)
        scores, trace = by_fold[:, 0], None
    total, apart = loss.weight @ loss.target**2, within.moments(basis, gram) if within else None
    return Regression(dictionary, total, gram, scores, trace, apart)


def _sample(
    sums: Regression, losses: list[Loss], basis: Basis, precision: float
) -> dict[str, _Candidate]:
    """Fit each prior to the outcome, and the sparse one to the capped outcome too, if any."""
    fits = {name: (name, 0) for name in sums.candidates}
    if fits and len(losses) > 1:
        fits["robust"] = ("sparse", 1)
    residuals, weight = [each.residual() for each in losses], losses[0].weight
    squares = weight * residuals[0] ** 2
    far = squares > max(_OUTLYING_SHARE * squares.sum(), _OUTLYING_ROWS * squares.mean())
    outlying = losses[0].design(basis, far) * weight[far, None]
    candidates = {}
    for name, (prior, target) in fits.items():
        quieter, many = losses[target].weight[0] / weight[0], prior == "sparse"
        sweeps = MANY_SWEEPS if many else FEW_SWEEPS
        theta, apart = sums.sample(prior, precision * quieter, sweeps, target)
        # How far a posterior mean follows the noise is its posterior variance (Stein 1981).
        shared = residuals[0] * residuals[target]
        usual = weight @ shared / squares.sum() * np.sum(apart @ sums.gram * apart)
        # An outlying row has far more noise than that supposes, and following it costs as much.
        unusual = precision * np.sum((apart @ outlying.T) ** 2 @ shared[far])
        candidates[name] = _Candidate(
            theta, quieter * (usual + unusual) / len(apart), apart if many else None
        )
    return candidates


def _weigh(
    sums: Regression, candidates: dict[str, _Candidate], theta: Array, precision: float
) -> tuple[pd.Series, pd.Series]:
    """Stack by the inner products that the errors will have on new rows. Also gives the gains."""
    names = list(candidates)
    explained = theta @ sums.scores[0] - [each.flattery for each in candidates.values()]
    errors = precision * (sums.total - explained - explained[:, None] + theta @ sums.gram @ theta.T)
    sizes, axes = np.linalg.eigh(errors)
    # Any rows with the same inner products give the same blend.
    rows = (axes * np.sqrt(sizes.clip(0))).T
    weights = stack_weights(rows, _EXPECTED[names].to_numpy(), _CAUTION)
    gains = errors[0, 0] - errors.diagonal()
    return pd.Series(weights, names, name="weight"), pd.Series(gains, names, name="gain")


def _covariance(
    sums: Regression,
    candidates: dict[str, _Candidate],
    theta: Array,
    weights: Array,
    precision: float,
) -> Array:
    """By treatment: the doubt within the sparse candidates, between all, and about the average."""
    within = {name: each.apart for name, each in candidates.items() if each.apart is not None}
    rows = [
        np.sqrt(_EXPECTED[name] / _EXPECTED[list(within)].sum() / len(apart)) * apart
        for name, apart in within.items()
    ]
    rows.append(np.sqrt(weights)[:, None] * (theta - weights @ theta))
    by_arm = np.vstack(rows).reshape(-1, sums.width, sums.n_terms).swapaxes(0, 1)
    covariance = by_arm.swapaxes(1, 2) @ by_arm
    covariance[:, 0, 0] += sums.intercept_variance.diagonal() / precision
    return covariance
