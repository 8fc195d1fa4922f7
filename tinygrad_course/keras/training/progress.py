"""What a run prints: nothing, one bar for all of it, or a line per epoch."""

from __future__ import annotations

import sys
import time
from typing import Any

REDRAW_SECONDS = 0.1


def read_verbose(verbose: int | str) -> int:
    if verbose not in ("auto", 0, 1, 2):
        raise ValueError(
            f"verbose is {verbose!r}, but it must be 0 (silent), 1 (a progress bar) or 2 "
            "(a line for each epoch)."
        )
    return 1 if verbose == "auto" else int(verbose)


def describe(logs: dict[str, Any]) -> str:
    """The logs on one line.

    >>> describe({"loss": 0.123456, "accuracy": 1.0})
    'loss: 0.1235 - accuracy: 1'
    """
    numbers = {name: value for name, value in logs.items() if isinstance(value, float)}
    return " - ".join(f"{name}: {value:.4g}" for name, value in numbers.items())


class Bar:
    """A tqdm bar that counts rows, and appears only after `delay` seconds.

    An epoch can take microseconds, so the text is made only when it is time to redraw.
    """

    def __init__(self, total: int, delay: float = 0.0) -> None:
        self.total, self.done = total, 0
        self.label = ""
        self.logs: dict[str, Any] = {}
        self._bar: Any = None
        self._due = time.monotonic() + delay

    def advance(self, rows: int) -> None:
        self.done += rows
        if time.monotonic() >= self._due:
            self._draw()

    def close(self) -> None:
        if self._bar is not None:
            self._draw()
            self._bar.close()

    def _draw(self) -> None:
        if self._bar is None:
            from tqdm import tqdm

            # To stdout, since a notebook paints stderr as an error.
            layout = "{desc}{percentage:3.0f}%|{bar:20}| {elapsed}<{remaining}{postfix}"
            self._bar = tqdm(
                total=self.total, initial=self.done, file=sys.stdout, bar_format=layout, ncols=200
            )
        self._bar.n = self.done
        self._bar.set_description_str(self.label, refresh=False)
        self._bar.set_postfix_str(describe(self.logs))
        self._due = time.monotonic() + REDRAW_SECONDS
