"""Progress of long steps: bars on a terminal, plain lines in a log, nothing in library use."""

import sys
import time
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

_SECONDS_BETWEEN_LINES = 5
_shown = ContextVar("progress_shown", default=False)


@contextmanager
def showing() -> Iterator[None]:
    """Show the progress of the work done inside the block."""
    token = _shown.set(True)
    try:
        yield
    finally:
        _shown.reset(token)


def say(message: str) -> None:
    """Announce a long step that has no natural count."""
    if _shown.get():
        print(message, flush=True)


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `items`, reporting how many are done once the loop has proved slow."""
    if total is None and isinstance(items, Sized):
        total = len(items)
    if _shown.get() and sys.stderr.isatty():
        from tqdm import tqdm

        yield from tqdm(items, description, total, leave=False, delay=0.5)
        return
    last_line = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            say(f"{description}: {done}" + (f" of {total}" if total else ""))
            last_line = time.monotonic()
