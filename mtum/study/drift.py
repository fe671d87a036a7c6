"""Whether new customers still resemble those of the experiment."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency

from mtum.compiled import blocks
from mtum.inputs.feature import POOLED
from mtum.inputs.features import FeatureEncoder
from mtum.inputs.names import as_number, find_column, unify_labels
from mtum.policy.base import Scaler
from mtum.typing import Array

_NOTABLE_SHIFT = 0.1
_LEVEL = 0.001
FEWEST_CUSTOMERS = 10
_COMMON_SHARE = 0.005
_BLOCK = 20_000
_MOST_AXES = 30
_LEAST_SPREAD = 0.01


class Population:
    """Each feature's distribution in the experiment, as counts by category or decile.

    It keeps no label that few customers share, and ``features_of`` hides such labels. So a model,
    rule or figure that is made from those features cannot name a customer.
    """

    def __init__(self, X: pd.DataFrame, groups: pd.Series | None = None) -> None:
        self.encoder, coded = _encode(X)
        # By column, the labels that stay, wherever others had to go.
        self.shared: dict[Hashable, list[Hashable]] = {}
        for feature in self.encoder.features:
            if feature.seen is not None:
                labels = shared_labels(X[feature.name], groups)
                if len(labels) < len(feature.seen):
                    self.shared[feature.name] = labels
        if self.shared:
            self.encoder, coded = _encode(self._pool(X))
        self.edges = [
            np.arange(count - 1) + 0.5 if count else _deciles(column)
            for count, column in zip(self.encoder.n_categories, coded.T, strict=True)
        ]
        self.counts = self._count(coded)

    def features_of(self, table: pd.DataFrame) -> pd.DataFrame:
        """The feature columns of a table, with names and labels spelt as in the experiment."""
        columns = {}
        for feature in self.encoder.features:
            column = find_column(table, feature.name, "feature", "table's columns")
            if feature.seen is not None:
                column = unify_labels(column, feature.seen)
            elif feature.kind == "number" and column.dtype.kind == "O":
                # A short list of "20%" or "yes" is read from a file as labels.
                numbers = {label: as_number(label) for label in column.dropna().unique()}
                column = column if None in numbers.values() else column.map(numbers).astype(float)
            columns[feature.name] = column.array
        return self._pool(pd.DataFrame(columns, index=table.index))

    def drift(self, X: pd.DataFrame) -> pd.DataFrame:
        """A row per feature: shift, p_value and drifted."""
        rows, counts = [], self._count(self.encoder.transform(X)) if self.counts else []
        for old, new in zip(self.counts, counts, strict=True):
            shift = np.abs(old / old.sum() - new / new.sum()).sum() / 2
            rows.append((shift, chi2_contingency(np.array([old, new])[:, old + new > 0]).pvalue))
        index = pd.Index(self.encoder.names, name="feature")
        table = pd.DataFrame(rows, index=index, columns=["shift", "p_value"], dtype=float)
        return table.assign(drifted=(table["shift"] > _NOTABLE_SHIFT) & (table["p_value"] < _LEVEL))

    def _pool(self, X: pd.DataFrame) -> pd.DataFrame:
        X = X.copy(deep=False)
        for name, labels in self.shared.items():
            kept = [*(label for label in labels if label != POOLED), POOLED]
            codes, found = pd.factorize(X[name])
            places = pd.Index(kept, dtype=object).get_indexer(found.astype(object)) % len(kept)
            X[name] = pd.Categorical.from_codes(np.append(places, -1)[codes], kept)
        return X

    def _count(self, coded: Array) -> list[Array]:
        # The last bin holds missing values and unseen categories.
        return [
            np.bincount(
                np.where(np.isnan(column), len(edges) + 1, np.searchsorted(edges, column)),
                minlength=len(edges) + 2,
            )
            for edges, column in zip(self.edges, coded.T, strict=True)
        ]


class Whitener:
    """Place customers on uncorrelated axes of unit spread, on which groups can be compared."""

    def __init__(self, encoder: FeatureEncoder, X: pd.DataFrame) -> None:
        self.encoder = encoder
        if encoder.features:
            design = encoder.expand(encoder.transform(X.iloc[:: 1 + len(X) // _BLOCK]))
            self.scaler = Scaler(design)
            standard = self.scaler(design)[:, :-1]
            spreads, axes = np.linalg.eigh(standard.T @ standard / len(standard))
            kept = np.flatnonzero(spreads > _LEAST_SPREAD)[-_MOST_AXES:]
            self.axes = axes[:, kept] / np.sqrt(spreads[kept])

    def __call__(self, X: pd.DataFrame) -> Array:
        if not self.encoder.features:
            return np.empty((len(X), 0))
        coded, places = self.encoder.transform(X), np.empty((len(X), self.axes.shape[1]))
        for rows in blocks(len(X), _BLOCK):
            places[rows] = self.scaler(self.encoder.expand(coded[rows]))[:, :-1] @ self.axes
        return places


def shared_labels(column: pd.Series, groups: pd.Series | None = None) -> list[Hashable]:
    """The labels of a column that enough customers share for them to be shown."""
    codes, labels = pd.factorize(column)
    known = codes >= 0
    holders = codes[known].astype(np.int64)
    if groups is not None:
        holders = pd.unique(pd.factorize(groups)[0][known] * len(labels) + holders) % len(labels)
    customers = np.bincount(holders, minlength=len(labels))
    shared = customers >= FEWEST_CUSTOMERS
    # Where most labels are rare the column holds IDs, and a frequent one is a frequent customer.
    if shared.mean() < 0.5:
        shared &= customers >= _COMMON_SHARE * customers.sum()
    return labels[shared].tolist()


def _encode(X: pd.DataFrame) -> tuple[FeatureEncoder, Array]:
    """Encode a table, which has no columns in a study of average effects."""
    encoder = FeatureEncoder()
    encoder.features = []
    return encoder, encoder.fit_transform(X) if X.shape[1] else np.empty(X.shape)


def _deciles(column: Array) -> Array:
    values = column[~np.isnan(column)]
    if not len(values):
        return values
    # Values beyond the experiment's range get bins of their own.
    inner = np.quantile(values, np.linspace(0.1, 1, 10))
    return np.unique([np.nextafter(values.min(), -np.inf), *inner])
