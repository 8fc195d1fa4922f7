"""GradientTape, TensorFlow's way to ask for gradients."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np

from tinygrad_course.autodiff.backpropagation import gradients
from tinygrad_course.autodiff.mode import mode, no_grad
from tinygrad_course.autodiff.reductions import sum
from tinygrad_course.autodiff.tensor import Tensor, TensorLike, Variable, births, wrap
from tinygrad_course.autodiff.transforms import map_arrays

# Tensors that require a gradient only while they are watched, and how many open tapes watch each.
_watchers: Counter[Tensor] = Counter()


class GradientTape:
    """Differentiates what is computed from the start of its block. Anything older is a constant.

    The graph does the recording, so a tape can always be asked again, `persistent` or not.

    >>> w = Variable(3.0)
    >>> with GradientTape() as tape:
    ...     J = w**2
    >>> tape.gradient(J, w)
    Tensor(6.)
    """

    stop_recording = staticmethod(no_grad)

    def __init__(self, persistent: bool = False, watch_accessed_variables: bool = True) -> None:
        self._watches_variables = watch_accessed_variables
        self._start: int | None = None
        self._watched: set[Tensor] = set()
        self._marked: list[Tensor] | None = None  # its share of `_watchers`; None unless open

    def __enter__(self) -> GradientTape:
        if self._start is None:
            self._start = next(births)
        self._was_recording, mode.recording = mode.recording, True
        mode.differentiating += 1
        self._marked = []
        self.watch(list(self._watched))
        return self

    def __exit__(self, *error: object) -> None:
        mode.differentiating -= 1
        mode.recording = self._was_recording
        for source in self._marked or ():
            _watchers[source] -= 1
            if not _watchers[source]:
                del _watchers[source]
                source.requires_grad = False
        self._marked = None

    def watch(self, tensor: Any) -> None:
        """Follow a Tensor, or a list of them, that is not a trainable Variable."""
        for source in _tensors_in(tensor, "watch"):
            if source.dtype.kind != "f":
                raise TypeError(
                    f"A tape cannot watch a Tensor of {source.dtype}: only floats have a slope.\n"
                    "Write 3.0 for 3, or convert it with .astype(float)."
                )
            self._watched.add(source)
            if self._marked is not None and (source in _watchers or not source.requires_grad):
                source.requires_grad = True
                _watchers[source] += 1
                self._marked.append(source)

    def gradient(
        self,
        target: Any,
        sources: Any,
        output_gradients: TensorLike | None = None,
        unconnected_gradients: str = "none",
    ) -> Any:
        """The derivative of `target` by a Tensor, or by each one in a list or dict.

        A target of several numbers counts as their sum. A source that it does not depend on gets
        None, or zeros if `unconnected_gradients` is "zero".
        """
        if self._start is None:
            raise ValueError("This tape has recorded nothing. Compute the loss in `with tape:`.")
        if unconnected_gradients not in ("none", "zero"):
            raise ValueError('unconnected_gradients must be "none" or "zero".')
        if not isinstance(target, Tensor):
            target = sum([sum(part) for part in _tensors_in(target, "differentiate")])
        asked = _tensors_in(sources, "differentiate by")
        followed = [source for source in asked if self._follows(source)]
        # An enclosing tape may differentiate these gradients in turn.
        record = mode.differentiating > 0 and mode.recording
        results = gradients(target, followed, output_gradients, record, self._start)
        found = dict(zip(followed, results, strict=True))

        def gradient_of(source: Tensor) -> Tensor | None:
            gradient = found.get(source)
            if gradient is None and unconnected_gradients == "zero":
                return wrap(np.zeros(source.shape, source.dtype))
            return gradient

        return map_arrays(gradient_of, sources) if asked else sources

    def _follows(self, source: Tensor) -> bool:
        if source in self._watched:
            return True
        return source.requires_grad and (
            self._watches_variables or not isinstance(source, Variable)
        )


def _tensors_in(nest: Any, verb: str) -> list[Tensor]:
    found: list[Any] = []
    if not isinstance(nest, (list, tuple)) or nest:
        map_arrays(found.append, nest)
    for item in found:
        if not isinstance(item, Tensor):
            raise TypeError(
                f"A tape can only {verb} Tensors, but was given {type(item).__name__}.\n"
                "Make weights with tg.Variable(...), and call no .numpy() or float() on the way."
            )
    return found
