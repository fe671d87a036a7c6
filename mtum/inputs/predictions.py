"""Read what a model predicts: uplift, outcomes, policies, and the folds that they came from."""

from typing import Any, Self

import numpy as np
import pandas as pd

from mtum.inputs.arms import MAX_ARMS, Arms
from mtum.inputs.columns import as_codes, as_frame, as_numbers, listing, shared_index
from mtum.typing import Arm, Array, ByArm, Column


def is_table(predictions: ByArm) -> bool:
    """Whether predictions name their arms, as a DataFrame or a dict does."""
    return hasattr(predictions, "columns") or isinstance(predictions, dict)


def uplift_arms(uplift: ByArm, control: Arm) -> tuple[Arms, pd.Index]:
    """Find the arms and the rows in a table of uplift, where no experiment names them."""
    if not is_table(uplift):
        raise ValueError(
            "uplift must be a DataFrame with a column per treatment, so that arms are matched "
            "by name. Wrap it: pd.DataFrame(uplift, columns=[...])."
        )
    if control is None:
        raise ValueError("control is None. Set control= to the name of the arm with no offer.")
    table = as_frame(pd.DataFrame(uplift) if isinstance(uplift, dict) else uplift, "uplift")
    treatments = [name for name in table.columns.tolist() if name != control]
    if not 0 < len(treatments) < MAX_ARMS:
        raise ValueError(
            f"uplift has {len(treatments):,} columns of treatments. Pass one per treatment, "
            f"1 to {MAX_ARMS - 1}."
        )
    return Arms((control, *treatments)), table.index


def read_uplift(uplift: ByArm, arms: Arms, index: pd.Index, name: str = "uplift") -> Array:
    """Read uplift as (n_rows, n_treatments). With one treatment, a plain column will do."""
    if not is_table(uplift) and len(arms) == 2:
        return as_numbers(uplift, name)[:, None]
    names = list(uplift if isinstance(uplift, dict) else getattr(uplift, "columns", ()))
    if arms.control in names and as_numbers(uplift[arms.control], name).any():
        raise ValueError(
            f"{name} has a column for control, {listing([arms.control])}, that is not zero. Pass "
            "each treatment's gain over control: model.predict(X), not "
            "model.predict_outcomes(X). Check control= too."
        )
    return _by_arm(uplift, arms, index, name, with_control=False)


def read_outcomes(outcomes: ByArm, arms: Arms, index: pd.Index) -> Array:
    """Read predicted outcomes as (n_rows, n_arms)."""
    return _by_arm(outcomes, arms, index, "outcomes")


def read_chances(chances: ByArm, arms: Arms, index: pd.Index) -> Array:
    """Read a policy that draws its arms at random, as (n_rows, n_arms)."""
    table = _by_arm(chances, arms, index, "chances")
    if table.min() < 0 or np.abs(table.sum(axis=1) - 1).max() > 1e-5:
        raise ValueError("chances must be probabilities that sum to 1 in each row. Rescale them.")
    return table


def read_policy(policy: Column, arms: Arms, index: pd.Index, name: str = "recommended") -> Array:
    """Read each row's arm code, from one arm name or a column of them."""
    if np.isscalar(policy):
        return np.repeat(arms.encode([policy], name), len(index))
    return arms.encode(policy, name)


class _Folds(str):
    """Folds, as a value in ``DataFrame.attrs``, which pandas copies, compares and saves as text."""

    by_row: pd.Series

    def __deepcopy__(self, memo: Any) -> Self:
        return self


def with_folds(predictions: pd.DataFrame, folds: Array) -> pd.DataFrame:
    """Mark held-out predictions with each row's fold, so that metrics rank within folds."""
    marked = predictions.copy(deep=False)
    marked.attrs["folds"] = mark = _Folds("held out")
    mark.by_row = pd.Series(folds, index=predictions.index)
    return marked


def read_folds(folds: Column, predictions: ByArm) -> Array | None:
    """Read each row's fold code: as given, or as the predictions are marked. None for one fold."""
    if folds is None:
        mark = getattr(predictions, "attrs", {}).get("folds")
        if mark is None:
            return None
        folds = getattr(mark, "by_row", None)
        if folds is not None and not folds.index.equals(predictions.index):
            folds = folds.reindex(predictions.index) if folds.index.is_unique else None
        if folds is None or folds.isna().any():
            raise ValueError(
                "These predictions come from several folds, but their rows have been relabelled "
                "or saved since. Pass each row's fold as folds=, from Leaderboard.folds."
            )
    codes, found = as_codes(folds, "folds", "Give each row its fold.")
    if len(found) > len(codes) / 2:
        raise ValueError(
            f"folds has {len(found):,} values in {len(codes):,} rows, which leaves nothing to "
            "rank within a fold. Pass the fold that each row was held out in, such as 0 to 4."
        )
    return codes if len(found) > 1 else None


def _by_arm(
    table: ByArm, arms: Arms, index: pd.Index, name: str, with_control: bool = True
) -> Array:
    if isinstance(table, dict):
        columns = {f"{name}[{arm!r}]": column for arm, column in table.items()}
        shared_index(y=pd.DataFrame(index=index), **columns)
    return arms.columns(table, name, with_control=with_control)
