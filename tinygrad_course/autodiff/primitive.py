"""A primitive: an operation with its derivative, and the one door that all operations use."""

from __future__ import annotations

import contextvars
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from tinygrad_course.autodiff.mode import mode
from tinygrad_course.autodiff.operators import find_deferred
from tinygrad_course.autodiff.tensor import Tensor, as_tensor, wrap

# rule(g, out, *inputs, **params) turns `g`, the delta of the result, into the delta of one input.
Rule = Callable[..., Any]

PRIMITIVES: dict[str, Primitive] = {}
NUMBERS = {float, int, bool}  # these stay as they are, so that they never widen a dtype
_ARRAYS = {np.ndarray, np.float64, np.float32}

# An overflow or a NaN may sit in a branch that `where` throws away, so it is no cause to warn.
# Running in a copy of this context is like `with np.errstate(...)`, at a fraction of the cost.
with np.errstate(all="ignore"):
    QUIET = contextvars.copy_context()


class RulePerPosition:
    """The rules of a primitive with any number of inputs, as one that is told the position."""

    def __init__(self, rule: Rule) -> None:
        self.rule = rule

    def __getitem__(self, position: int) -> Rule:
        return partial(self.rule, position)


class Primitive:
    """An operation that is differentiated by a rule, not by looking inside it.

    `forward` computes the value on NumPy arrays. `rules` has one rule per input, or is empty if
    the result is no differentiable function of the inputs, as with a comparison.
    """

    __slots__ = ("array_rules", "forward", "kind", "name", "rules")

    def __init__(
        self,
        name: str,
        kind: str,
        forward: Callable[..., Any],
        rules: Sequence[Rule | None] | RulePerPosition,
    ) -> None:
        self.name, self.kind, self.forward, self.rules = name, kind, forward, rules
        self.array_rules = rules  # the same, but quicker on bare arrays: see `twins`

    def __call__(self, *inputs: Any, **params: Any) -> Tensor:
        """Compute the result and record where it came from. Bare arrays give a bare array."""
        values = []
        any_tensor = any_array = requires_grad = False
        for x in inputs:
            if isinstance(x, Tensor):
                values.append(x._value)
                any_tensor = True
                requires_grad = requires_grad or x.requires_grad
            elif type(x) in _ARRAYS:
                any_array = True
            elif type(x) in NUMBERS:
                values.append(x)
            else:
                return self._call_on_others(inputs, params)
        if not any_tensor:
            return self.forward(*inputs, **params)  # type: ignore[no-any-return]
        if any_array:
            return self(*[Tensor(x) if type(x) in _ARRAYS else x for x in inputs], **params)

        try:
            value = QUIET.copy().run(self.forward, *values, **params)
        except ValueError as error:
            raise self._misfit(inputs, error) from None
        if requires_grad and self.rules and mode.recording:
            result = wrap(value, self, inputs, values, params)
        else:
            result = wrap(value)
            if (value.dtype.kind == "b" if requires_grad else _named(inputs)) and mode.recording:
                # No delta flows here, but a picture can still write `z > 0` or `1 - y`.
                result._origin = self, inputs, values, params
        if mode.tracer is not None:
            mode.tracer.applied(self, inputs, params, result)
        return result

    def _call_on_others(self, inputs: tuple[Any, ...], params: dict[str, Any]) -> Tensor:
        """The same, given symbolic tensors, lists, or anything else that NumPy can read."""
        result: Tensor
        if (symbol := find_deferred(inputs)) is not None:
            result = symbol.defer(self, inputs, params)
        elif any(isinstance(x, Tensor) for x in inputs):
            result = self(*[x if type(x) in NUMBERS else as_tensor(x) for x in inputs], **params)
        else:
            result = self.forward(*inputs, **params)
        return result

    def _misfit(self, inputs: tuple[Any, ...], error: ValueError) -> ValueError:
        tensors = [x for x in inputs if isinstance(x, Tensor)]
        found = " and ".join(f"{x.name or 'a tensor'} of shape {x.shape}" for x in tensors)
        if self.kind == "product" and tensors[0].shape[-1] != tensors[1].shape[-2]:
            why = (
                f"The left has {tensors[0].shape[-1]} columns but the right has "
                f"{tensors[1].shape[-2]} rows. Swap them, or transpose one with .T."
            )
        elif "broadcast together" in str(error):
            why = (
                "Counting from the last axis, their sizes must be equal or 1. "
                "Line them up with .reshape or .T; for a matrix product, write @."
            )
        else:
            why = str(error)
        return ValueError(f"{self.name} cannot be applied to {found}.\n{why}")

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return _look_up, (self.name,)


def _named(inputs: tuple[Any, ...]) -> bool:
    # Every Tensor must be, or `total = total + y` in a loop would keep all its old totals.
    for x in inputs:  # noqa: SIM110  (a generator would double the cost of a small operation)
        if isinstance(x, Tensor) and not x.name:
            return False
    return True


def _look_up(name: str) -> Primitive:
    return PRIMITIVES[name]


def declare(kind: str, name: str, forward: Callable[..., Any], *rules: Any) -> Primitive:
    """Add a primitive to the table. Its kind is all that a compiler needs to know of most."""
    variadic = rules and isinstance(rules[0], RulePerPosition)
    PRIMITIVES[name] = Primitive(name, kind, forward, rules[0] if variadic else rules)
    return PRIMITIVES[name]
