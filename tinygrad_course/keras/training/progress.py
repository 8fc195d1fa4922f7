"""What a run prints: nothing, one bar for all of it, or a line per epoch."""

from __future__ import annotations

import math
import sys
import time
from typing import Any

REDRAW_SECONDS = 0.1
PATIENCE_SECONDS = 2.0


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
    """A tqdm bar that counts rows. A patient one appears only if the job turns out to be slow.

    An epoch can take microseconds, so the text is made only when it is time to redraw.
    """

    def __init__(self, total: int, shown: bool, patient: bool = False) -> None:
        self.total, self.done = total, 0
        self.label = ""
        self.logs: dict[str, Any] = {}
        self._bar: Any = None
        self._due = time.monotonic() + patient * PATIENCE_SECONDS if shown else math.inf

    def __enter__(self) -> Bar:
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._draw()
            self._bar.close()

    def advance(self, rows: int) -> None:
        self.done += rows
        if time.monotonic() >= self._due:
            self._draw()

    def _draw(self) -> None:
        if self._bar is None:
            from tqdm import tqdm

            self._bar = tqdm(
                desc=self.label,
                total=self.total,
                initial=self.done,
                file=sys.stdout,  # a notebook paints stderr as an error
                bar_format="{desc}{percentage:3.0f}%|{bar:10}| {elapsed}<{remaining}{postfix}",
                dynamic_ncols=sys.stdout.isatty(),  # a line that wraps cannot be redrawn
            )
        self._bar.n = self.done
        self._bar.set_description_str(self.label, refresh=False)
        self._bar.set_postfix_str(describe(self.logs).replace(": ", "=").replace(" - ", " "))
        self._due = time.monotonic() + REDRAW_SECONDS
