"""The sum of single effects (SuSiE; Wang, Sarkar, Carbonetto and Stephens 2020).

The coefficients, a row per treatment and a column per term, are a sum::

    theta = theta_1 + ... + theta_L

Each single effect is zero, or else picks one component g (a set of terms), one pattern d over
the treatments (Urbut, Wang, Carbonetto and Stephens 2019) and one size sigma::

    theta_l = d beta',    beta ~ Normal(0, sigma^2 D_g)

Or it picks one term, and gives each treatment a coefficient of its own.

Given the other effects, the posterior of one is known in closed form. Drawing each in turn from
it is Gibbs sampling, and the draws' spread is the doubt about both the terms and their sizes.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from mtum.compiled import helper, kernel
from mtum.typing import Array


def size_prior(steps_apart: float) -> tuple[Array, Array]:
    """A grid of sizes sigma, and their log probabilities under a log-normal prior.

    The size is an effect's standard deviation over the rows, in units of the noise's.
    """
    steps = np.arange(-3, 4.01, steps_apart)
    return 0.08 * 2.2**steps, log_softmax(-0.9 * steps**2)


SIZES, LOG_SIZE_PRIOR = size_prior(steps_apart=1)
# The share of the sweeps that is discarded while the sampler finds its way.
_BURN_IN = 0.15


class Choices(NamedTuple):
    """Sets of coefficients, a row each. A set enters the model together, or not at all."""

    # Each is a pattern's position times the number of terms, plus a term's position.
    columns: Array
    # The coefficients' relative prior standard deviations.
    spread: Array
    prior: Array
    # Each principal component's prior variance grows as this power of its variance in the data.
    tilt: float = 0.0


class Effect(NamedTuple):
    """A single effect: the menu that it picks from, and its prior odds of not being zero."""

    menu: int
    odds: float


class Sampler:
    """Menus of choices, in coordinates where each choice's posterior is independent.

    There is a coordinate for each eigenvector of each choice's information. ``information`` has
    a row and a column for each treatment and term, and ``patterns`` a column per treatment.
    """

    def __init__(self, menus: list[list[Choices]], patterns: Array, information: Array) -> None:
        self.patterns, self.information = patterns, information
        n_terms = len(information) // patterns.shape[1]
        blocks = information.reshape(2 * (patterns.shape[1], n_terms)).transpose(1, 3, 0, 2)
        parts = []
        for columns, spread, prior, tilt in (choices for menu in menus for choices in menu):
            # Neither a tie between eigenvalues nor a sign may be left to rounding error.
            ramp = np.sqrt(np.pi + np.arange(columns.shape[1]))
            uneven = spread * (1 + 1e-3 * ramp)
            d, terms = patterns[columns // n_terms] * uneven[:, :, None], columns % n_terms
            block = blocks[terms[:, :, None], terms[:, None]] @ d[:, None, :, :, None]
            values, vectors = np.linalg.eigh((block[..., 0] @ d[..., None])[..., 0])
            values = values.clip(1e-9)
            variance = values**tilt
            variance /= np.average(variance, axis=1, weights=values, keepdims=True)
            vectors *= (np.where(ramp @ vectors < 0, -1, 1) * np.sqrt(variance))[:, None]
            loadings = vectors.swapaxes(1, 2) * uneven[:, None]
            lengths = np.full(len(prior), len(ramp))
            parts.append((columns, values * variance, loadings, np.log(prior), lengths))
        self.columns, self.eigenvalues, self.loadings, self.log_prior, lengths = (
            np.concatenate(part, axis=None) for part in zip(*parts, strict=True)
        )
        self.starts, self.corners = np.cumsum([np.append(0, lengths**k) for k in (1, 2)], axis=1)
        self.menus = np.cumsum([0, *(sum(len(each.prior) for each in menu) for menu in menus)])
        self.longest = np.maximum.reduceat(lengths, self.menus[:-1])

    def sample(
        self, effects: list[Effect], score: Array, precision: float, sweeps: int
    ) -> tuple[Array, Array]:
        """The coefficients' posterior mean, and a draw from each sweep after the burn-in.

        ``precision`` multiplies both the score and the information. The lots are always the same.
        """
        ratio = np.outer(SIZES**2, precision * self.eigenvalues)
        occam = np.add.reduceat(np.log1p(ratio), self.starts[:-1], axis=1) / 2
        menu, odds = map(np.array, zip(*effects, strict=True))
        noises = np.append(0, np.cumsum(self.longest[menu]))
        rng = np.random.default_rng(0)
        mean, draws = np.zeros(len(score)), np.zeros((sweeps, len(score)))
        kept = np.arange(sweeps) >= _BURN_IN * sweeps
        room = len(self.columns) + len(self.patterns) * len(score) + len(SIZES)
        _sweep(
            (self.menus[menu], self.menus[menu + 1], np.log(odds), noises),
            (self.starts, self.corners, self.columns, self.loadings, self.patterns),
            (SIZES[:, None] ** 2 / (1 + ratio), self.log_prior - occam, LOG_SIZE_PRIOR),
            (precision * self.information, precision * score),
            (rng.random((sweeps, len(effects), 2)), rng.standard_normal((sweeps, noises[-1]))),
            (kept / kept.sum(), mean, draws),
            (np.zeros((len(effects), len(score))), np.full(len(effects), len(SIZES) // 2)),
            tuple(np.zeros((5, room))),
        )
        return mean, draws[kept]


@kernel(fastmath=True)
def _sweep(
    effects: tuple,
    menus: tuple,
    sizes: tuple,
    sums: tuple,
    lots: tuple,
    out: tuple,
    state: tuple,
    scratch: tuple,
) -> None:
    """Draw each effect given the others, in every sweep. A mean is taken before the draw."""
    first, last, log_odds, noises = effects
    starts, _, _, _, patterns = menus
    variances, log_prior, log_size_prior = sizes
    # ``left`` is the score of what the effects leave unexplained.
    information, left = sums
    uniform, normal = lots
    counted, mean, draws = out
    thetas, chosen = state
    by_pattern, rotated, beta, chance, total = scratch
    for sweep in range(len(draws)):
        for k in range(len(first)):
            theta, size, count = thetas[k], chosen[k], last[k] - first[k]
            variance = variances[size]
            _add_product(left, 1.0, theta, information)
            _project(left, patterns, by_pattern)
            _weigh_choices(menus, first[k], last[k], by_pattern, variance, rotated, chance)
            for c in range(count):
                chance[c] += log_prior[size, first[k] + c]
            chance[count] = -log_odds[k]
            pick = first[k] + _draw(chance, count + 1, uniform[sweep, k, 0])
            for c in range(first[k], last[k]):
                weight = chance[c - first[k]] * counted[sweep]
                if weight:
                    for i in range(np.uint64(starts[c]), np.uint64(starts[c + 1])):
                        total[i] += weight * variance[i] * rotated[i]

            for size in range(len(variances)):
                chance[size] = log_size_prior[size]
                if pick < last[k]:
                    chance[size] += log_prior[size, pick]
                    for i in range(starts[pick], starts[pick + 1]):
                        chance[size] += rotated[i] * rotated[i] * variances[size, i] / 2
            chosen[k] = size = _draw(chance, len(variances), uniform[sweep, k, 1])

            for i in range(len(theta)):
                theta[i] = 0.0
            if pick < last[k]:
                for i in range(starts[pick], starts[pick + 1]):
                    noise = normal[sweep, noises[k] + i - starts[pick]]
                    beta[i] = variances[size, i] * rotated[i] + np.sqrt(variances[size, i]) * noise
                _add_choice(theta, menus, pick, beta)
            for i in range(len(theta)):
                draws[sweep, i] += theta[i]
            _add_product(left, -1.0, theta, information)
    for c in range(len(starts) - 1):
        _add_choice(mean, menus, c, total)


@helper
def _project(score: Array, patterns: Array, by_pattern: Array) -> None:
    n_terms = len(score) // patterns.shape[1]
    for p in range(len(patterns)):
        own = by_pattern[p * n_terms :]
        for j in range(n_terms):
            own[j] = 0.0
        for arm in range(patterns.shape[1]):
            weight, row = patterns[p, arm], score[arm * n_terms :]
            if weight:
                for j in range(n_terms):
                    own[j] += weight * row[j]


@helper
def _weigh_choices(
    menus: tuple, first: int, last: int, score: Array, variance: Array, rotated: Array, fit: Array
) -> None:
    """Put the score into each choice's coordinates, and find how much of it each explains."""
    starts, corners, columns, loadings, _ = menus
    # Unsigned positions spare a check for negative ones.
    for c in range(np.uint64(first), np.uint64(last)):
        at, explained = np.uint64(corners[c]), 0.0
        start, stop = np.uint64(starts[c]), np.uint64(starts[c + np.uint64(1)])
        for i in range(start, stop):
            total = 0.0
            for j in range(start, stop):
                total += loadings[at + j - start] * score[np.uint64(columns[j])]
            at += stop - start
            rotated[i] = total
            explained += total * total * variance[i] / 2
        fit[c - np.uint64(first)] = explained


@helper
def _draw(chance: Array, count: int, uniform: float) -> int:
    """Turn the first log odds into probabilities, and pick one of them."""
    top, total = chance[0], 0.0
    for i in range(count):
        top = max(top, chance[i])
    for i in range(count):
        chance[i] = np.exp(chance[i] - top) if chance[i] > top - 16 else 0.0
        total += chance[i]
    pick = 0
    for i in range(count):
        chance[i] /= total
        uniform -= chance[i]
        pick += uniform > 0
    return min(pick, count - 1)


@helper
def _add_choice(theta: Array, menus: tuple, c: int, beta: Array) -> None:
    """Add the coefficients that a choice's coordinates ``beta`` stand for."""
    starts, corners, columns, loadings, patterns = menus
    n_terms, length = len(theta) // patterns.shape[1], starts[c + 1] - starts[c]
    for j in range(length):
        total = 0.0
        for i in range(length):
            total += loadings[corners[c] + i * length + j] * beta[starts[c] + i]
        column = columns[starts[c] + j]
        for arm in range(patterns.shape[1]):
            theta[arm * n_terms + column % n_terms] += patterns[column // n_terms, arm] * total


@helper
def _add_product(out: Array, factor: float, vector: Array, matrix: Array) -> None:
    for i in range(len(vector)):
        if vector[i]:
            row, weight = matrix[i], factor * vector[i]
            for j in range(len(out)):
                out[j] += weight * row[j]
