"""The text of the parameters that many functions share, written once."""

import re
from collections.abc import Callable
from textwrap import dedent, indent
from typing import TypeVar

Documented = TypeVar("Documented")

SHARED = {
    "X": """X : array-like of shape (n_units, n_features)
    Features measured before assignment. Text, dates and gaps are fine.""",
    "y": """y : array-like of shape (n_units,)
    The outcome, larger being better: numbers, booleans or yes/no.""",
    "treatment": """treatment : array-like of shape (n_units,)
    The arm that each unit got.""",
    "control": """control : arm name
    The arm that the others are compared with.""",
    "propensity": """propensity : float, dict, DataFrame or array-like, optional
    Known chances of assignment: one share for all arms; by arm name, a share or a column each;
    or one column, holding the chance of the arm that the unit got. Zero means that it could not
    get the arm.""",
    "adjust_for": """adjust_for : array-like of shape (n_units,) or (n_units, n_columns), optional
    A week, wave or site that changed the odds of assignment. Comparisons are corrected for
    it, but it is never targeted on, and not needed for scoring.""",
    "groups": """groups : array-like of shape (n_units,), optional
    Households or repeat customers. Folds keep them together, and standard errors are
    clustered on them.""",
    "sample_weight": """sample_weight : array-like of shape (n_units,), optional
    Sampling weights, or weights from ``mtum.balance``. Only their ratios matter, and a row
    of weight zero has no influence.""",
    "counts": """counts : array-like of shape (n_units,), optional
    How many customers each row stands for, in a table of totals.""",
    "value": """value : float or array-like of shape (n_units,)
    What one unit of outcome is worth.""",
    "cost": """cost : float, dict or DataFrame, optional
    Paid for each offer made: by arm name, a number or a column.""",
    "triggered_cost": """triggered_cost : float, dict or DataFrame, optional
    Paid per unit of outcome, by arm name: an amount per success if the outcome is 0 or 1,
    and a share (0.1 for a tenth off) if it is revenue.""",
    "eligible": """eligible : dict or DataFrame, optional
    By arm name, a yes/no column: who may get that arm. Arms left out are open to all.""",
    "n_jobs": """n_jobs : int, optional
    Jobs to run at once. Results do not depend on it.""",
    "random_state": """random_state : int
    Seeds every random draw, and any learner that has no seed of its own.""",
}
EVALUATED_PROPENSITY = f"""{SHARED["propensity"]}
    By default the arms' shares, as in a simple randomized trial. It is then an error if a policy
    or a score predicts the arm."""


def documented(**own: str) -> Callable[[Documented], Documented]:
    """Replace each docstring line such as ``{X, y}`` by those parameters' entries.

    ``own`` holds further entries, which a folder shares among its own functions.
    """
    entries = SHARED | {name: dedent(text).strip() for name, text in own.items()}

    def fill(line: re.Match[str]) -> str:
        return indent("\n".join(entries[name] for name in line[2].split(", ")), line[1])

    def decorate(target: Documented) -> Documented:
        target.__doc__ = re.sub(r"(?m)^( *)\{(\w+(?:, \w+)*)\}$", fill, target.__doc__ or "")
        return target

    return decorate
