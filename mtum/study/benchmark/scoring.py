"""Score held-out uplift as the paper does, and with unbiased metrics and paired intervals."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd

from mtum import metrics
from mtum.datasets.dataset import Dataset
from mtum.nuisance.covariates import Columns
from mtum.nuisance.outcomes import cross_fit_outcomes
from mtum.study.benchmark.protocol import N_FOLDS, Prepared, experiment
from mtum.typing import Array

BEST_SINGLE = "best single offer"
_PERCENTS = range(0, 101, 5)
_GRID = np.array(_PERCENTS) / 100


class Scorer:
    """Scores every technique on one prepared data set, given its uplift fold by fold."""

    def __init__(self, prepared: Prepared, seed: int) -> None:
        self.data, self.folds = prepared.data, prepared.folds
        self.published = prepared.way == "published"
        checked = experiment(self.data)
        self.arms = checked.arms
        # The baseline is learned as the techniques are, from the other folds.
        choice = np.empty(len(checked), dtype=int)
        for fold in range(N_FOLDS):
            train = checked.take(self.folds != fold)
            choice[self.folds == fold] = np.argmax(np.bincount(train.arm, train.y) / train.counts)
        self.best_single = self.arms.decode(choice).to_numpy()
        if not self.published:
            design = Columns.read(self.data.X).compact
            outcomes = cross_fit_outcomes(design, checked, self.folds, seed=seed)
            self.outcomes = self.arms.frame(outcomes, checked.index)

    def best_single_uplift(self) -> list[Array]:
        """Scores that give everyone the best single offer, in no particular order."""
        chosen = self.best_single[:, None] == np.array(self.arms.treatments, dtype=object)
        return [2.0 * chosen[self.folds == fold] - 1 for fold in range(N_FOLDS)]

    def by_fold(self, uplifts: list[Array]) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A row of metrics per fold, and the curves averaged over the folds."""
        rows, heights = [], []
        for fold, uplift in enumerate(uplifts):
            test = self.data.take(self.folds == fold)
            gain, treat_all, response = self._curves(
                test, self.arms.frame(uplift, test.X.index), fold
            )
            row: dict[str, float] = {"fold": fold}
            readers = {"qini_{}": gain.qini, "response_{}": response.at}
            for name, read in (readers | {"qini_{}_no_withhold": treat_all.qini}).items():
                for percent in (10, 100):
                    estimate, column = read(percent / 100), name.format(percent)
                    row |= {column: estimate.value, f"{column}_se": estimate.se}
            kept, agreed = self._matched(test, uplift)
            rows.append(row | {"kept": kept[-1], "agreed": agreed[-1]})
            drawn = [np.interp(_GRID, c.shares, c.values) for c in (gain, response)]
            heights.append([*drawn, kept, agreed])
        curves = pd.DataFrame(np.mean(heights, axis=0), columns=[str(p) for p in _PERCENTS])
        curves.insert(0, "curve", ["uplift", "response", "kept", "agreed"])
        return pd.DataFrame(rows), curves

    def gains(self, uplifts: list[Array]) -> pd.DataFrame:
        """The paired gain of the policy over the best single offer, and over each arm."""
        policy = np.empty(len(self.data), dtype=object)
        for fold, uplift in enumerate(uplifts):
            policy[self.folds == fold] = self._policy(uplift)
        data, rows = self.data, []
        baselines = {BEST_SINGLE: self.best_single} | {arm: arm for arm in self.arms.names}
        for name, baseline in baselines.items():
            gain = metrics.response_difference(
                data.y, data.treatment, policy, baseline, None, self.outcomes, data.groups
            )
            rows.append({"baseline": name, "value": gain.value, "se": gain.se})
        return pd.DataFrame(rows)

    def _policy(self, uplift: Array) -> Array:
        """As in the paper's code, control only when every treatment's score is negative."""
        codes = np.where(uplift.max(axis=1) < 0, 0, 1 + uplift.argmax(axis=1))
        return self.arms.decode(codes).to_numpy()

    def _matched(self, test: Dataset, uplift: Array) -> Array:
        """The paper's Figure 4: the shares of rows kept and agreed, against the share targeted."""
        order = np.argsort(-uplift.max(axis=1), kind="stable")
        agreed = test.treatment.to_numpy() == self._policy(uplift)
        kept = agreed | (test.treatment.to_numpy() == test.control)
        so_far = np.insert(np.cumsum([kept[order], agreed[order]], axis=1), 0, 0, axis=1)
        return so_far[:, np.round(_GRID * len(order)).astype(int)] / len(order)

    def _curves(self, test: Dataset, uplift: pd.DataFrame, fold: int) -> tuple[metrics.Curve, ...]:
        """The uplift curve with and without withholding, and the response curve."""
        inputs = test.y, test.treatment, uplift, test.control
        # The paper takes a fold's shares for everyone's odds, even where, as in Bank, some
        # customers plainly could not get an arm. Left to itself, the metric would refuse.
        shares = test.treatment.value_counts(normalize=True).to_dict()
        gain: dict = {"method": "matched", "ties": "first"}
        response: dict = {"method": "ipw", "ties": "first", "propensity": shares}
        if not self.published:
            gain = response = {"outcomes": self.outcomes[self.folds == fold], "groups": test.groups}
        with _small_folds():
            return (
                metrics.uplift_curve(*inputs, withhold=True, **gain),
                metrics.uplift_curve(*inputs, withhold=False, **gain),
                metrics.response_curve(*inputs, withhold=True, **response),
            )


@contextmanager
def _small_folds() -> Iterator[None]:
    """Bladder's folds have 24 rows. The protocol fixes that, and the spread reports it."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        yield
