"""The package's version, and pickles that remember it."""

import warnings
from typing import Any

__version__ = "0.2.0"


class Versioned:
    """Records mtum's version in a pickle, and warns when another version loads it."""

    def __getstate__(self) -> dict[str, Any]:
        # The stamp is loaded first, so the warning comes even if the rest then fails to load.
        return {"_stamp": _Stamp(), **self.__dict__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if not self.__dict__.pop("_stamp", None):
            _check("0.1.0")


class _Stamp:
    def __reduce__(self) -> tuple[Any, ...]:
        return _check, (__version__,)


def _check(saved: str) -> str:
    if saved != __version__:
        warnings.warn(
            f"This was pickled by mtum {saved}, and this is mtum {__version__}, so it may fail or "
            f"give other results. Fit it again, or load it with mtum {saved}.",
            stacklevel=2,
        )
    return saved
