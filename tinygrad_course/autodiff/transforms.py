"""Turn a function into its derivative."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tinygrad_course.autodiff import primitives
from tinygrad_course.autodiff.backpropagation import (
    STAY_IN_THE_GRAPH,
    gradients,
    history,
    require_one_number,
)
from tinygrad_course.autodiff.mode import mode, recording
from tinygrad_course.autodiff.tensor import Tensor, as_floats, as_tensor, births


def map_arrays(function: Callable[[Any], Any], argument: Any) -> Any:
    """Apply `function` to an array, or to each one in a dict, tuple or list of them."""
    if isinstance(argument, dict):
        return {key: map_arrays(function, item) for key, item in argument.items()}
    if isinstance(argument, (list, tuple)) and _holds_arrays(argument):
        items = [map_arrays(function, item) for item in argument]
        return type(argument)(*items) if hasattr(argument, "_fields") else type(argument)(items)
    return function(argument)


def _holds_arrays(items: Sequence[Any]) -> bool:
    """A list of plain numbers is one array, not several."""
    return any(
        _holds_arrays(item)
        if isinstance(item, (list, tuple))
        else isinstance(item, (Tensor, np.ndarray, dict))
        for item in items
    )


def value_and_grad(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0
) -> Callable[..., tuple[Tensor, Any]]:
    """A function that gives both `f(...)` and its gradient. See `grad`.

    >>> value_and_grad(lambda w, x: w * x, argnums=(0, 1))(2.0, 5.0)
    (Tensor(10.), (Tensor(5.), Tensor(2.)))
    """
    positions = [argnums] if isinstance(argnums, int) else list(argnums)

    @functools.wraps(f)
    def value_and_gradient(*args: Any, **kwargs: Any) -> tuple[Tensor, Any]:
        if not all(-len(args) <= position < len(args) for position in positions):
            raise TypeError(
                f"argnums is {argnums}, but there are {len(args)} positional arguments."
            )
        sources: list[Tensor] = []

        def watch(argument: Any) -> Tensor:
            # A node of its own, so that an enclosing `grad` of the same Tensor is not confused.
            original = as_floats(argument)
            source = primitives.identity(original)
            source.requires_grad, source.name = True, original.name
            sources.append(source)
            return source

        watched, start = list(args), next(births)
        escaped: set[Tensor] = set()
        outer, mode.escaped = mode.escaped, escaped
        mode.differentiating += 1
        try:
            for position in {position % len(args) for position in positions}:
                watched[position] = map_arrays(watch, args[position])
            with recording(True):
                value = as_tensor(f(*watched, **kwargs))
        finally:
            mode.differentiating -= 1
            mode.escaped = outer
            if outer is not None:
                outer |= escaped
        require_one_number(value)

        # The results need a graph only if something outside could ask for their derivative.
        own_leaves = {source for source in sources if source.op is None}
        record = mode.recording and any(
            node.requires_grad and node.op is None and node not in own_leaves
            for node in history(value)
        )
        found = dict(zip(sources, gradients(value, sources, None, record, start), strict=True))

        def gradient_of(source: Tensor) -> Tensor:
            if (gradient := found[source]) is not None:
                return gradient
            if any(source in history(tensor, source.birth) for tensor in escaped):
                raise TypeError(
                    "The function turns its argument into plain numbers, so no delta can reach "
                    f"it.\n{STAY_IN_THE_GRAPH}\nTo take a value out on purpose, use .numpy()."
                )
            return Tensor(np.zeros(source.shape, source.dtype))

        results = tuple(map_arrays(gradient_of, watched[position]) for position in positions)
        value = value if record else primitives.stop_gradient(value)
        return value, results[0] if isinstance(argnums, int) else results

    return value_and_gradient


def grad(f: Callable[..., Any], argnums: int | Sequence[int] = 0) -> Callable[..., Any]:
    """The derivative of a function that returns one number, by the arguments that `argnums` names.

    An argument may be a number, an array, or a list or dict of arrays; its gradient has its form.

    >>> cube = lambda x: x**3
    >>> grad(cube)(2.0), grad(grad(cube))(2.0)
    (Tensor(12.), Tensor(12.))
    """
    both = value_and_grad(f, argnums)

    @functools.wraps(f)
    def gradient(*args: Any, **kwargs: Any) -> Any:
        return both(*args, **kwargs)[1]

    return gradient
