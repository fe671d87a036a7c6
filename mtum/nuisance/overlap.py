"""Find the customers who could not get an arm, in the experiment and in new lists."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np
from scipy.special import rel_entr
from sklearn.tree import DecisionTreeClassifier

from mtum.inputs import MIN_PROPENSITY, Experiment, FeatureEncoder
from mtum.nuisance.design import N_CODES, Design
from mtum.typing import Arm, Array, Features

# A split must raise the log-likelihood by this much, which chance does about once in a million.
_TELLING_GAIN = 12.0
# An absence counts once a fair draw would have put this many rows there.
_TELLING_ABSENCES = 10
_MOST_LEAVES = 128
_MOST_ROWS = 100_000


@dataclass(frozen=True)
class Gap:
    """Some customers could not get an arm.

    ``columns`` mark them out, and may be empty. ``in_features`` says whether the features do,
    so that such customers are recognised in a new list too.
    """

    arm: Arm
    columns: tuple[Hashable, ...]
    share: float
    in_features: bool


class Scarcity:
    """A decision tree that finds where a flag is all but never set."""

    def __init__(
        self,
        design: Design,
        flag: Array,
        floor: float,
        weight: Array | None = None,
        rate: float | None = None,
    ) -> None:
        """``rate`` is the least that is expected where it can be set; by default its mean."""
        weight = np.ones(len(flag)) if weight is None else weight
        rows = np.flatnonzero(weight)
        if len(rows) > _MOST_ROWS:
            rows = np.random.default_rng(0).choice(rows, _MOST_ROWS, replace=False)
        design, flag, weight = design[rows], flag[rows], weight[rows]
        self.leads = [_telling_leads(codes, flag, weight) for codes in design.labels.T]
        columns = self._columns(design)
        self.tree = DecisionTreeClassifier(
            criterion="entropy",
            max_leaf_nodes=_MOST_LEAVES,
            min_impurity_decrease=_TELLING_GAIN / np.log(2) / weight.sum(),
            random_state=0,
        ).fit(columns, flag, weight)
        leaf, nodes = self.tree.apply(columns), self.tree.tree_.node_count
        size, hits = np.bincount(leaf, weight, nodes), np.bincount(leaf, weight * flag, nodes)
        expected = size * (np.average(flag, weights=weight) if rate is None else rate)
        self.scarce = (hits < floor * size) & (expected >= _TELLING_ABSENCES)

    def among(self, design: Design) -> Array:
        """A mask of such rows."""
        if not (self.scarce.any() and len(design)):
            return np.zeros(len(design), dtype=bool)
        return self.scarce[self.tree.apply(self._columns(design))]

    def telling(self, owners: list[Hashable]) -> tuple[Hashable, ...]:
        """The columns that do most to mark them out."""
        totals = dict.fromkeys(owners, 0.0)
        for owner, importance in zip(owners, self.tree.feature_importances_, strict=True):
            totals[owner] += importance
        return tuple(
            name for name in sorted(totals, key=lambda n: -totals[n]) if totals[name] > 0.2
        )

    def _columns(self, design: Design) -> Array:
        leads = (lead[codes] for lead, codes in zip(self.leads, design.labels.T, strict=True))
        # scikit-learn's trees work in single precision, and refuse what overflows it.
        return np.column_stack([design.numbers, *leads]).clip(-1e30, 1e30).astype(np.float32)


@dataclass(frozen=True)
class Reach:
    """Which arms may be recommended to whom. It holds none of the experiment's rows."""

    n_arms: int
    encoder: FeatureEncoder | None = None
    # By arm code, where the arm was not given.
    absent: dict[int, Scarcity] = field(default_factory=dict)

    def allowed(self, X: Features) -> Array:
        """A yes/no table of shape (n_rows, n_arms). Control is always allowed."""
        if self.encoder is None:
            return np.ones((len(X), self.n_arms), dtype=bool)
        return self.allowed_coded(self.encoder.transform(X))

    def allowed_coded(self, coded: Array) -> Array:
        allowed = np.ones((len(coded), self.n_arms), dtype=bool)
        if self.encoder is not None:
            design = Design.of(self.encoder, coded)
            for code, scarcity in self.absent.items():
                # Where control is absent, no treatment has anything to be compared with.
                allowed[scarcity.among(design), code or slice(1, None)] = False
        return allowed


def floors(data: Experiment) -> Array:
    """By arm, the chance below which it counts as not given: 1%, or a tenth of a small share."""
    return np.clip(data.counts / len(data) / 10, 2 * MIN_PROPENSITY, 0.01)


def where_given(design: Design, data: Experiment, eligible: Array) -> Array:
    """Narrow ``eligible``, (n_rows, n_arms), to the kinds of row that really got each arm."""
    weight = np.ones(len(data))
    if data.groups is not None and data.clustered:
        weight /= np.bincount(data.groups)[data.groups]
    given = eligible.copy()
    for code, floor in enumerate(floors(data)):
        got, rate = data.arm == code, None
        if data.propensity is not None:
            # A log that explores gives some arms rarely, and says so.
            rate = float(np.quantile(data.received_propensity()[got], 0.05))
            floor = min(floor, rate / 10)
        scarcity = Scarcity(design, got, floor, weight * eligible[:, code], rate)
        given[:, code] &= ~scarcity.among(design)
    return given


def _telling_leads(codes: Array, flag: Array, weight: Array) -> Array:
    """How much more often each label has the flag; 0 unless that alone would merit a split."""
    size, usual = np.bincount(codes, weight, N_CODES), np.average(flag, weights=weight)
    own = np.bincount(codes, weight * flag, N_CODES) / np.where(size > 0, size, 1)
    gain = rel_entr(size * own, size * usual) + rel_entr(size * (1 - own), size * (1 - usual))
    return np.where(gain >= _TELLING_GAIN, own - usual, 0)
