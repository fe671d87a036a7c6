"""The one assignment step: each row's odds of every arm, and where arms can be compared.

The odds are the first of these that holds:

- *given*, as ``propensity``;
- the arms' *shares*, if a test finds that no column predicts the arm;
- the shares within *strata*, made of ``adjust_for``, of who could get which arm, and of any
  column of labels across which the shares differ;
- *modelled* from all the columns, if some still predicts the arm within those strata.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal

import numpy as np

from mtum.arrays import crossed, picked, sample_rows
from mtum.inputs import Experiment, listing
from mtum.nuisance.covariates import Columns, Labels, joint_design, owners, read_context
from mtum.nuisance.crossfit import make_folds
from mtum.nuisance.dependence import LEVEL, covariate_p_value, most_telling
from mtum.nuisance.overlap import Gap, Reach, Scarcity, floors, where_given
from mtum.nuisance.propensity import learner_propensity, model_propensity, strata_shares
from mtum.typing import Array, Features, Learner

Source = Literal["given", "shares", "strata", "modelled"]

# Strata that were found, not declared, stand alone only if no sign of dependence is left.
_NO_SIGN = 0.2
_MOST_FOUND_STRATA = 2
# Finer strata must keep this part of the comparisons; past that, their odds are modelled.
_LEAST_KEPT = 0.7
# No model is perfect, and enough rows always show it. What this many cannot show is left to
# the outcome model, whose error it multiplies.
_JUDGED_ROWS = 20_000
_MOST_INELIGIBLE = 0.1
# The heaviest rows would sway every test and share, so this many get the least of their weights.
_HEAVIEST = 20


@dataclass(frozen=True)
class Assignment:
    """How the arms were assigned."""

    # With ``propensity`` (None if it is the shares), ``possible``, ``context`` and ``strata``.
    data: Experiment
    source: Source
    reach: Reach
    # The columns that the odds were found or declared to depend on.
    columns: tuple[Hashable, ...] = ()
    gaps: tuple[Gap, ...] = ()
    # False if the columns still predict the arm after correction.
    balanced: bool = True
    # Whether the odds may depend on something that a model of the features cannot see.
    beyond_features: bool = False
    # The simplest source that the tests leave standing. A declared column may call for more.
    needed: Source = "given"

    def take(self, rows: Array) -> "Assignment":
        return replace(self, data=self.data.take(rows))


def resolve_assignment(
    X: Features | Columns,
    data: Experiment,
    adjust_for: Features = None,
    eligible: Array | None = None,
    seed: int = 0,
    *,
    model: bool = True,
    learner: Learner = None,
    cv: int | None = None,
) -> Assignment:
    """Work out the odds and the overlap.

    ``eligible`` is a yes/no table of shape (n_rows, n_arms). With ``model=False`` the step stops
    at strata, for a method that conditions on the features anyway. A ``learner`` replaces the
    tests and the default model.
    """
    features = X if isinstance(X, Columns) else Columns.read(X)
    table = read_context(adjust_for, data.index)
    context = None if table is None else Columns.read(table)
    tables = [features] if context is None else [features, context]
    weight, design = data.weight, None if context is None else context.design
    data = replace(data, context=design, weight=_tamed(data))
    declared = eligible is not None and not eligible.all()
    eligible = _read_eligible(eligible, data)
    found = Assignment(data, "given", Reach(len(data.arms)))

    if data.propensity is not None:
        found, given = replace(found, beyond_features=data.odds_vary), eligible
        if data.propensity.ndim == 1:
            given = where_given(joint_design(tables), data, eligible)
        elif data.possible is not None:
            given = eligible & data.possible
    elif not (context or declared or learner) and covariate_p_value(tables, data) > LEVEL:
        return replace(found, data=replace(data, weight=weight), source="shares", needed="shares")
    else:
        given = where_given(joint_design(tables), data, eligible)
        found = _stratify(replace(found, beyond_features=declared), tables, given)
        if learner is not None or ((model or context) and found.source == "modelled"):
            folds = make_folds(data, cv or (5 if len(data) < _JUDGED_ROWS else 3), seed)
            found = _model(found, tables, learner, folds, seed)
            given = given & ((found.data.propensity >= floors(data)) | ~_compared(found.data))
    found = replace(found, data=replace(found.data, weight=weight))
    return _with_overlap(found, tables, given, eligible)


def _tamed(data: Experiment) -> Array | None:
    """The weights to find the odds with. One row may not outweigh the rest of a sizeable arm."""
    if data.weight is None or len(data) <= _HEAVIEST:
        return data.weight
    part = data.weight / np.bincount(data.arm, data.weight)[data.arm]
    part *= data.counts[data.arm] > _HEAVIEST
    if part[row := part.argmax()] > 0.5:
        raise ValueError(
            f"One row's weight of {data.weight[row]:g} is over half of all the weight of arm "
            f"{listing([data.arms.names[data.arm[row]]])}, so that row would decide the answer. "
            "Correct the weight, or cap the largest ones."
        )
    return np.minimum(data.weight, np.partition(data.weight, -_HEAVIEST)[-_HEAVIEST])


def _stratify(found: Assignment, tables: list[Columns], given: Array) -> Assignment:
    """Take the shares within strata, and mark them as needing a model if they do not suffice."""
    data, (features, *context) = found.data, tables
    declared = np.zeros(len(data), dtype=np.intp)
    for column in given.T[~given.all(axis=0)]:
        declared = crossed(declared, column)
    # A declared column is corrected for, whatever a test says: by strata, or else by the model.
    unmet = sum(int((table.table.nunique(dropna=False) > 1).sum()) for table in context)
    for labels in (each for table in context for each in table.labels):
        if (finer := _refined(declared, labels, data)) is not None:
            declared, unmet = finer, unmet - 1

    strata = declared
    used: list[Labels] = []
    for _ in range(_MOST_FOUND_STRATA):
        p_value, telling = most_telling(features.labels, data, strata_shares(strata, data))
        if telling is None or p_value > LEVEL or (finer := _refined(strata, telling, data)) is None:
            break
        strata, used = finer, [*used, telling]
    needed: Source = "modelled"
    if strata.any():
        p_value = covariate_p_value(tables, data, strata_shares(strata, data))
        needed = "strata" if p_value > (_NO_SIGN if used else LEVEL) else needed
    suffices = needed == "strata" and not unmet
    if context and given.all() and covariate_p_value(tables, data) > LEVEL:
        needed = "shares"
    names = [name for table in context for name in table.encoder.names]
    names += [labels.name for labels in used]
    if not suffices:
        # A model follows the labels that it can see with less noise than their own shares have.
        used = [labels for labels in used if not labels.visible]
        strata = reduce(crossed, (labels.codes for labels in used), declared)
    hidden = any(not labels.visible for labels in used)
    return replace(
        found,
        data=replace(data, propensity=strata_shares(strata, data), strata=strata),
        source="strata" if suffices else "modelled",
        needed=needed,
        columns=tuple(names),
        beyond_features=found.beyond_features or bool(context) or hidden,
    )


def _refined(strata: Array, labels: Labels, data: Experiment) -> Array | None:
    """The strata split by these labels, unless too many would then lack an arm."""
    finer = crossed(strata, labels.codes)
    before, after = (strata_shares(codes, data) for codes in (strata, finer))
    kept = [np.count_nonzero(shares[:, 1:] * shares[:, :1]) for shares in (before, after)]
    return finer if kept[1] >= _LEAST_KEPT * kept[0] else None


def _model(
    found: Assignment, tables: list[Columns], learner: Learner, folds: Array, seed: int
) -> Assignment:
    data = found.data
    if learner is None:
        propensity = model_propensity(tables, data, folds, seed)
    else:
        propensity = learner_propensity(learner, tables, data, folds, seed)
    rows = np.sort(sample_rows(len(data), _JUDGED_ROWS, seed))
    sample = [table.take(rows) for table in tables]
    left = covariate_p_value(sample, data.take(rows), propensity[rows])
    data = replace(data, propensity=propensity)
    return replace(found, data=data, source="modelled", balanced=left > LEVEL)


def _with_overlap(
    found: Assignment, tables: list[Columns], given: Array, eligible: Array
) -> Assignment:
    """Record where each arm was possible, and learn to recognise the rest in new lists."""
    data, features = found.data, tables[0]
    possible = given & _compared(data)
    if possible.all():
        return found
    absent, gaps = {}, []
    for code in np.flatnonzero(~possible.all(axis=0)):
        # A small stratum may lack an arm by chance, which keeps it from nobody in future.
        open_to, flag = eligible[:, code].astype(float), given[:, code]
        columns, in_features = found.columns, False
        if (open_to * ~flag).any():
            floor = min(np.average(flag, weights=open_to) / 10, 0.05)
            scarcity = Scarcity(features.compact, flag, floor, open_to, rate=1)
            if in_features := bool(scarcity.scarce.any()):
                absent[int(code)] = scarcity
                columns = scarcity.telling(owners([features]))
            else:
                scarcity = Scarcity(joint_design(tables), flag, floor, open_to)
                columns = scarcity.telling(owners(tables))
        share = float(np.average(~possible[:, code], weights=data.weight))
        gaps.append(Gap(data.arms.names[code], columns, share, in_features))
    reach = Reach(len(data.arms), features.encoder if absent else None, absent)
    return replace(found, data=replace(data, possible=possible), gaps=tuple(gaps), reach=reach)


def _read_eligible(eligible: Array | None, data: Experiment) -> Array:
    if eligible is None:
        return np.broadcast_to(True, (len(data), len(data.arms)))
    wrong = np.bincount(data.arm, ~picked(eligible, data.arm))
    if (wrong > _MOST_INELIGIBLE * data.counts).any():
        code = int((wrong / data.counts).argmax())
        raise ValueError(
            f"{wrong[code]:,.0f} of the {data.counts[code]:,} rows that got "
            f"{listing([data.arms.names[code]])} were not eligible for it. Check that column "
            "of eligible: it must say who could get the arm at the time."
        )
    return eligible


def _compared(data: Experiment) -> Array:
    """Where the odds are not zero."""
    if data.propensity is None or data.propensity.ndim == 1:
        return np.broadcast_to(True, (len(data), len(data.arms)))
    return data.propensity > 0
