"""One progress bar, which appears only when work is slow."""

import os
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from threading import Lock
from typing import TypeVar

from tqdm import tqdm

Step = TypeVar("Step")
QUIET_SECONDS = 3
_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
# Held by the outermost piece of work, so that the steps within it stay silent.
_screen = Lock()
# The bar of the ``one_bar`` block under way, if there is one.
_whole: list[tqdm] = []


@contextmanager
def silenced() -> Iterator[bool]:
    """Hide every bar started within. Yields whether this is the outermost such block."""
    outermost = _screen.acquire(blocking=False)
    try:
        yield outermost
    finally:
        if outermost:
            _screen.release()


@contextmanager
def one_bar(label: str) -> Iterator[None]:
    """Make the bars started within, one after another, fill a single bar."""
    if _whole or _screen.locked():
        yield
        return
    with _bar(label, 1) as bar:
        _whole.append(bar)
        try:
            yield
        finally:
            _whole.pop()


@contextmanager
def progress_bar(
    label: str, total: float | None, share: float = 1
) -> Iterator[Callable[[float], object]]:
    """Yield a function that reports work done, in the units of ``total``.

    The bar shows after a few seconds, unless another is running or ``MTUM_PROGRESS=0``.
    Within :func:`one_bar`, it fills this ``share`` of what is left of that bar.
    """
    with silenced() as outermost:
        if not outermost:
            yield lambda done: None
        elif _whole:
            whole = _whole[0]
            step = share * (1 - whole.n) / total if total else 0
            yield lambda done: whole.update(min(done * step, 1 - whole.n))
        else:
            with _bar(label, total) as bar:
                yield bar.update


def progress(
    steps: Iterable[Step], label: str, total: int | None = None, share: float = 1
) -> Iterator[Step]:
    """Yield the steps, under a :func:`progress_bar` that counts them."""
    if total is None and isinstance(steps, Sized):
        total = len(steps)
    with progress_bar(label, total, share) as advance:
        for step in steps:
            yield step
            advance(1)


def _bar(label: str, total: float | None) -> tqdm:
    return tqdm(
        desc=label,
        total=total,
        delay=QUIET_SECONDS,
        miniters=0,
        leave=False,
        bar_format=_FORMAT if total else None,
        disable=os.environ.get("MTUM_PROGRESS") == "0",
    )
