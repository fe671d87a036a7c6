"""Basis functions: lines, waves and steps in one feature, and products of up to three of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from mtum.compiled import kernel
from mtum.trees.binning import Bins
from mtum.typing import Array

_WAVES, _FEW_LEVELS = 6, 8
_CUTS = np.arange(1, 16) / 16
_BLOCK = 1_024
# The prior probability that a feature acts through each kind of factor, if it has that kind.
_KINDS = {"line": 0.5, "label": 0.35, "bend": 0.2, "wave": 0.15, "step": 0.2, "sign": 0.05}


class Factor(NamedTuple):
    """A function of one feature, stored as its value in each of that feature's bins."""

    feature: int
    kind: str
    values: Array
    # The prior probability of this factor, among those of its feature.
    prior: float


# A basis function is a product of factors, given by their positions. The empty product is 1.
Term = tuple[int, ...]


@dataclass(frozen=True)
class Basis:
    """The functions phi_1(x), ..., phi_P(x) that a regression is linear in."""

    factors: list[Factor]
    terms: list[Term]

    def evaluate(self, binned: Array) -> Array:
        """Turn bins of shape (n_rows, n_features) into values of shape (n_terms, n_rows)."""
        values = np.empty((len(self.terms), len(binned)))
        _multiply(np.ascontiguousarray(binned.T), *self._lookups, values)
        return values

    @cached_property
    def _lookups(self) -> tuple[Array, Array, Array]:
        """Each term's number of factors; then their features and their values, term by term."""
        factors = [self.factors[k] for term in self.terms for k in term]
        features = np.array([factor.feature for factor in factors], dtype=int)
        return np.array([len(term) for term in self.terms], dtype=int), features, tabulate(factors)

    def blocks(self, binned: Array, rows: Array | None = None) -> Iterator[tuple[Array, Array]]:
        """Yield some of the rows, and the values on them, so that memory stays small."""
        rows = np.arange(len(binned)) if rows is None else rows
        for start in range(0, len(rows), _BLOCK):
            block = rows[start : start + _BLOCK]
            yield block, self.evaluate(binned.take(block, axis=0))

    def combine(self, binned: Array, coefficients: Array) -> Array:
        """phi(x)' coefficients, of shape (n_rows, n_columns)."""
        return np.concatenate([values.T @ coefficients for _, values in self.blocks(binned)])


def tabulate(factors: list[Factor]) -> Array:
    """The factors' values, of shape (n_factors, n_bins)."""
    tables = np.zeros((len(factors), max((len(f.values) for f in factors), default=0)))
    for row, factor in zip(tables, factors, strict=True):
        row[: len(factor.values)] = factor.values
    return tables


def make_factors(binned: Array, bins: Bins, first: int = 0) -> list[Factor]:
    """List the factors of each feature. The features are numbered from ``first``."""
    factors = []
    for j, column in enumerate(binned.T):
        share = np.bincount(column, minlength=bins.sizes[j]) / len(column)
        if bins.categorical[j]:
            shapes = {"label": _labels(share, np.flatnonzero(share))}
        else:
            shapes = _curves(share, bins.centers[j, : len(share)])
            shapes["label"] = _labels(share, np.flatnonzero(share[:1]))
        shapes = {kind: tables for kind, tables in shapes.items() if len(tables)}
        total = sum(_KINDS[kind] for kind in shapes)
        for kind, tables in shapes.items():
            prior = _KINDS[kind] / total / len(tables)
            factors += [Factor(first + j, kind, values, prior) for values in tables]
    return factors


def _labels(share: Array, labels: Array) -> Array:
    """An indicator for each label, commonest first. Bin 0, for missing, counts as a label."""
    labels = labels[np.argsort(-share[labels], kind="stable")]
    return np.equal.outer(labels[share[labels] < 1], np.arange(len(share))).astype(float)


def _curves(share: Array, centers: Array) -> dict[str, Array]:
    """The factors of a number, by kind. Each is 0 where the number is missing.

    A wave is a cosine of the number's rank, a step is an indicator of lying above or below a
    cut, and a sign is a step that is centred, so that a product of two is a chessboard.
    """
    known = np.arange(len(share)) > 0
    levels = int(np.count_nonzero(share[known]))
    if levels < 2:
        return {}
    share = share * known / share[known].sum()
    # Rounded, so that a rank which falls exactly on a cut always falls on the same side.
    rank = np.clip(np.cumsum(share) - share / 2, 1e-3, 1 - 1e-3).round(9)

    def standard(*tables: Array) -> Array:
        centred = np.array(tables) - np.dot(tables, share)[:, None]
        return np.clip(centred / np.sqrt(centred**2 @ share + 1e-12)[:, None], -4, 4) * known

    if levels > _FEW_LEVELS:
        # A code such as 999999 in an end bin would leave the other bins all but equal.
        low, high = centers[2], centers[-2]
        centers = centers.clip(2 * low - high, 2 * high - low)
    line = standard(centers)[0]
    cuts = np.unique(np.searchsorted(rank, _CUTS).clip(2, len(share) - 1))
    above = np.arange(len(share)) >= cuts[:, None]
    shapes = {"line": line[None], "step": np.vstack([above, ~above & known]).astype(float)}
    if levels > 2:
        frequencies = np.arange(1, min(_WAVES + 1, levels))
        shapes["wave"] = standard(*np.cos(np.pi * frequencies[:, None] * rank))
        bends = ndtri(rank), np.maximum(line, 0), np.minimum(line, 0), np.abs(line), line**2
        shapes["bend"] = standard(*bends)
        shapes["sign"] = standard(*(rank > cut for cut in _CUTS[3:-3]))
    return shapes


@kernel
def _multiply(columns: Array, sizes: Array, features: Array, tables: Array, out: Array) -> None:
    at = 0
    for term in range(len(sizes)):
        row = out[term]
        for i in range(len(row)):
            row[i] = 1.0
        for _ in range(sizes[term]):
            table, column = tables[at], columns[features[at]]
            for i in range(len(row)):
                row[i] *= table[column[i]]
            at += 1
