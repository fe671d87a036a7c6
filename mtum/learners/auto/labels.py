"""Random effects for the labels of a feature that has too many to give each a term."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from mtum.learners.auto.basis import Basis, Factor
from mtum.learners.auto.loss import Loss
from mtum.learners.auto.susie import size_prior
from mtum.typing import Array

# The prior odds that a feature's remaining labels differ in their effects.
_ODDS = 0.2
# Fewer labels than this say too little about how much labels differ.
_FEWEST = 8
# Many labels pin the size down, so its grid is a fine one.
_SIZES, _LOG_SIZE_PRIOR = size_prior(steps_apart=0.2)


def label_effects(
    loss: Loss, basis: Basis, coefficients: Array, precision: float
) -> Iterator[tuple[list[Factor], list[Factor]]]:
    """Fit what the coefficients leave, by label: beta_label ~ Normal(0, sigma^2 I), or zero.

    For each such feature, yields each treatment's posterior mean and standard deviation.
    """
    left_out = defaultdict(list)
    for k, factor in enumerate(basis.factors):
        if factor.kind == "label" and (k,) not in basis.terms:
            left_out[factor.feature].append(factor.values)
    crowded = {
        j: np.sum(tables, axis=0) for j, tables in left_out.items() if len(tables) >= _FEWEST
    }
    if not crowded:
        return
    z = loss.z
    fitted = np.sum(z * basis.combine(loss.binned, coefficients.T), axis=1)
    residual = replace(loss, target=loss.target - fitted).residual()
    weighted = z.T * (precision * loss.weight)
    for j, counted in crowded.items():
        labels, size = loss.binned[:, j].astype(np.intp), len(counted)
        score = counted * [np.bincount(labels, row * residual, size) for row in weighted]
        blocks = [[np.bincount(labels, row * other, size) for other in z.T] for row in weighted]
        values, axes = np.linalg.eigh((counted * blocks).T)
        rotated = np.einsum("lka,kl->la", axes, score)

        ratio = _SIZES[:, None, None] ** 2 * values.clip(0)
        variance = _SIZES[:, None, None] ** 2 / (1 + ratio)
        evidence = np.sum(variance * rotated**2 - np.log1p(ratio), axis=(1, 2)) / 2
        chance = softmax(np.append(evidence + _LOG_SIZE_PRIOR, -np.log(_ODDS)))[:-1]
        variance = np.tensordot(chance, variance, 1) * counted[:, None]
        mean = np.einsum("lka,la->kl", axes, variance * rotated)
        spread = np.sqrt(np.einsum("lka,la->kl", axes**2, variance))
        residual -= np.sum(z * mean.T[labels], axis=1)
        means, spreads = ([Factor(j, "table", row, 0) for row in each] for each in (mean, spread))
        yield means, spreads
