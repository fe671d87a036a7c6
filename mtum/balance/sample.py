"""Who got which arm: an experiment's features and arms, read without any outcome."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mtum.inputs import Experiment
from mtum.metrics.reading import read_arms_only
from mtum.nuisance.covariates import Columns
from mtum.typing import Arm, Array, Column, Features


@dataclass(frozen=True)
class Sample:
    """The features and the arms."""

    features: Columns
    data: Experiment

    @property
    def design(self) -> Array:
        return self.features.design

    @property
    def names(self) -> pd.Index:
        """Of the design's columns."""
        return pd.Index([name for _, name in self.features.encoder.design_columns], name="feature")

    def population(self, weight: Array) -> pd.DataFrame:
        """Compare the mean features of everyone with those of a weighted part."""
        everyone, described = self.design.mean(axis=0), weight @ self.design / weight.sum()
        varies = np.ptp(self.design, axis=0) > 0
        shift = (described - everyone) / np.where(varies, self.design.std(axis=0), np.inf)
        table = {"everyone": everyone, "described": described, "shift": shift}
        return pd.DataFrame(table, index=self.names)


def read_sample(
    X: Features,
    treatment: Column,
    control: Arm,
    groups: Column = None,
    sample_weight: Column = None,
    **others: Features,
) -> Sample:
    """Check and encode. ``others`` are further inputs whose rows must line up."""
    data = read_arms_only(treatment, control, True, groups, sample_weight, X=X, **others)
    return Sample(Columns.read(X), data)
