"""Learn an encoding of the features on training rows, and apply it to any rows."""

import warnings
from collections.abc import Collection, Hashable

import numpy as np
import pandas as pd

from mtum.inputs.columns import as_frame, listing
from mtum.inputs.feature import Feature, code_column, learn_feature
from mtum.inputs.wild import wild_codes
from mtum.typing import Array, Features

_DAYS_PER_YEAR = 365.25
# Past this many labels, an indicator for each would be most of the design, and of a fit's time.
_MANY_LABELS = 40


class UnseenCategoryWarning(UserWarning):
    """New rows hold a label that training did not, and it is read as missing."""


class FeatureEncoder:
    """Encode a table in two steps.

    ``fit_transform`` and ``transform`` give the *coded* matrix: a float column per feature,
    with categories as codes, dates as days since 1970 and NaN for missing. Trees use it as it
    is. ``expand`` turns that into the *design* matrix that ordinary learners need.
    """

    features: list[Feature]

    def fit_transform(self, X: Features) -> Array:
        """Learn the encoding and return the coded matrix. Float input is not copied."""
        frame = as_frame(X)
        if 0 in frame.shape:
            raise ValueError(f"X has shape {frame.shape}. Pass at least one row and one column.")
        self.by_name = hasattr(X, "columns")
        learned = [learn_feature(name, column) for name, column in frame.items()]
        self.features = [feature for feature, _ in learned]
        coded = self._code(frame, [column for _, column in learned])
        self._wild = wild_codes(coded, self.n_categories == 0)
        summaries = map(_summarise, self.features, coded.T, self._wild)
        self._means, self._gaps = zip(*summaries, strict=True)
        return coded

    def transform(self, X: Features) -> Array:
        """Return the coded matrix. Columns are matched by name; others are ignored."""
        frame = as_frame(X)
        if self.by_name and hasattr(X, "columns"):
            if absent := [name for name in self.names if name not in frame.columns]:
                raise ValueError(
                    f"X lacks {listing(absent)}, used in training. Add those columns; "
                    f"X has {listing(frame.columns)}."
                )
            return self._code(frame[self.names])
        if frame.shape[1] != len(self.features):
            raise ValueError(
                f"X has {frame.shape[1]} columns, but training had {len(self.features)}. "
                "Pass the same columns in the same order."
            )
        if self.names != list(range(len(self.names))):
            warnings.warn(
                f"X has no column names, so it is read in training order: {listing(self.names)}.",
                stacklevel=4,
            )
        return self._code(frame)

    @property
    def names(self) -> list[Hashable]:
        return [feature.name for feature in self.features]

    @property
    def n_categories(self) -> Array:
        """Codes per coded column; 0 for numbers and dates."""
        return np.array([len(feature.categories) for feature in self.features])

    @property
    def crowded(self) -> list[int]:
        """The positions of the features that have many labels."""
        return np.flatnonzero(self.n_categories > _MANY_LABELS).tolist()

    @property
    def design_columns(self) -> list[tuple[int, str]]:
        """For each design column, the position of its feature and a readable name."""
        columns = []
        for j, feature in enumerate(self.features):
            names = [f"{feature.name}={feature.categories[code]}" for code in _dummies(feature)]
            names = names or [str(feature.name)]
            names += [f"{feature.name}={_shown(feature, code)}" for code in self._wild[j]]
            names += [f"{feature.name} missing"] * self._gaps[j]
            columns += [(j, name) for name in names]
        return columns

    def expand(self, coded: Array, without: Collection[int] = ()) -> Array:
        """Return the design matrix: an indicator per category, and no missing values.

        A feature with gaps in training gains an indicator of them. Missing numbers take the
        training mean, and so do a category's indicators if training had no gaps.
        A wild code such as 999999 gains its own indicator, and takes the mean of the rest.
        Dates become years from the training mean. Numbers are not scaled.
        The features at the positions ``without`` are left out.
        """
        plain = all(feature.kind == "number" for feature in self.features)
        if plain and not any(self._gaps) and not any(self._wild) and not np.isnan(coded).any():
            return coded.astype(float, copy=False)
        width = sum(j not in without for j, _ in self.design_columns)
        design = np.zeros((len(coded), width), order="F")
        at = 0
        for j, feature in enumerate(self.features):
            if j in without:
                continue
            column, mean = coded[:, j], self._means[j]
            missing = np.isnan(column)
            if codes := _dummies(feature):
                rows = np.flatnonzero(column >= codes.start)
                design[rows, column[rows].astype(np.intp) + at - codes.start] = 1
                at += len(codes)
                # A tiny share in an otherwise empty column would be blown up by scaling.
                if not self._gaps[j]:
                    design[missing, at - len(codes) : at] = mean[codes.start :]
            else:
                values = design[:, at]
                values[:] = np.where(missing, mean[0], column)
                for code in self._wild[j]:
                    at += 1
                    design[:, at] = wild = column == code
                    values[wild] = mean[0]
                if feature.kind == "date":
                    values[:] = (values - mean[0]) / _DAYS_PER_YEAR
                at += 1
            if self._gaps[j]:
                design[:, at] = missing
                at += 1
        return design

    def restore(self, coded: Array) -> pd.DataFrame:
        """Turn coded rows back into a table with the training columns."""
        columns = {}
        for feature, column in zip(self.features, coded.T, strict=True):
            if feature.kind == "category":
                codes = np.nan_to_num(column, nan=-1).astype(int)
                columns[feature.name] = pd.Categorical.from_codes(codes, feature.categories)
            elif feature.kind == "date":
                columns[feature.name] = pd.to_datetime(np.round(column * 86_400), unit="s")
            else:
                columns[feature.name] = column
        return pd.DataFrame(columns)

    def _code(self, frame: pd.DataFrame, ready: list[Array | None] | None = None) -> Array:
        dtypes = set(frame.dtypes)
        plain = all(feature.kind == "number" for feature in self.features)
        if plain and dtypes in ({np.dtype("float64")}, {np.dtype("float32")}):
            coded = frame.to_numpy()
        else:
            coded = np.empty(frame.shape, order="F")
            unseen: list[str] = []
            for j, feature in enumerate(self.features):
                column = ready[j] if ready else None
                if column is None:
                    column = code_column(feature, frame.iloc[:, j], unseen)
                coded[:, j] = column
            if unseen:
                message = f"Categories unseen in training are read as missing: {'; '.join(unseen)}."
                warnings.warn(message, UnseenCategoryWarning, stacklevel=5)
        if np.isinf(coded).any():
            counts = np.isinf(coded).sum(axis=0)
            raise ValueError(
                f"column {self.names[counts.argmax()]!r} is infinite in {counts.max():,} rows. "
                "Replace those values with NaN or a finite number."
            )
        return coded


def _summarise(feature: Feature, column: Array, wild: tuple[float, ...]) -> tuple[Array, bool]:
    """The mean (or each category's share), and whether any value is missing."""
    if wild:
        column = column[~np.isin(column, wild)]
    total = column.sum(dtype=float)
    gaps = bool(np.isnan(total))
    if gaps:
        column = column[~np.isnan(column)]
        total = column.sum(dtype=float)
    if feature.categories:
        return np.bincount(column.astype(int)) / len(column), gaps
    return np.array([total / max(len(column), 1)]), gaps


def _dummies(feature: Feature) -> range:
    """The codes that get an indicator. Two categories need only one."""
    count = len(feature.categories)
    return range(1 if count == 2 else 0, count)


def _shown(feature: Feature, code: float) -> str:
    return str(np.datetime64(int(code), "D")) if feature.kind == "date" else f"{code:.15g}"
