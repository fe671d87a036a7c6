"""What a fitted estimator's answers depend on. Both methods work on the coded features."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from mtum.arrays import sample_rows
from mtum.inputs import FeatureEncoder
from mtum.progress import progress
from mtum.typing import Array

_SHUFFLED_ROWS = 2_000
_BACKGROUND_ROWS = 50
MAX_EXPLAINED_ROWS = 10_000


def shuffled_changes(answer: Callable[[Array], Array], coded: Array) -> Array:
    """The mean squared change in the answers when each column is shuffled in turn."""
    if len(coded) < 2:
        raise ValueError(f"X has {len(coded)} rows, too few to shuffle. Pass a few hundred.")
    sample = coded[sample_rows(len(coded), _SHUFFLED_ROWS)]
    before, changes = answer(sample), []
    for j in progress(range(coded.shape[1]), "shuffling"):
        shuffled = sample.copy()
        shuffled[:, j] = np.roll(sample[:, j], 1)
        changes.append(np.mean((answer(shuffled) - before) ** 2))
    return np.array(changes)


def shap_values(
    answer: Callable[[Array], Array],
    encoder: FeatureEncoder,
    coded: Array,
    background: Array,
    names: list[str],
) -> Any:
    """Run shap's permutation explainer, on cells that hold the number of the row they are from.

    shap cannot mask text, and takes numbers that are close, such as two timestamps, for equal.
    """
    try:
        import shap
    except ImportError:
        raise ImportError("explain needs the shap library: pip install shap") from None
    if not 0 < len(coded) <= MAX_EXPLAINED_ROWS:
        raise ValueError(
            f"X has {len(coded):,} rows, and explain takes 1 to {MAX_EXPLAINED_ROWS:,}. Pass the "
            "customers of interest, or a sample. For the whole table, use feature_importance."
        )
    if len(background) < 10:
        raise ValueError(
            f"Reasons are measured against typical customers, and {len(background)} rows are too "
            "few to stand for them. Pass background=, such as the training features."
        )
    cells = np.vstack([coded, background[sample_rows(len(background), _BACKGROUND_ROWS)]])
    features, columns = [str(name) for name in encoder.names], np.arange(cells.shape[1])
    rows = np.arange(len(cells))[:, None] + 0.0 * columns
    # shap seeds NumPy's global generator, which is the caller's.
    state = np.random.get_state()  # noqa: NPY002
    found = shap.PermutationExplainer(
        lambda at: answer(cells[at.astype(int), columns]), rows[len(coded) :], seed=0
    )(rows[: len(coded)], max_evals=8 * len(features) + 4, silent=True)
    np.random.set_state(state)  # noqa: NPY002
    shown = pd.DataFrame(encoder.restore(coded))
    shown = shown.astype(dict.fromkeys(shown.select_dtypes(["datetime", "datetimetz"]), str))
    return shap.Explanation(
        found.values.reshape(len(coded), len(features), len(names)),
        base_values=found.base_values.reshape(len(coded), len(names)),
        data=coded,
        display_data=shown.to_numpy(dtype=object),
        feature_names=features,
        output_names=names,
    )
