"""A shortcut for the usual backward pass, whose deltas are bare arrays and need no graph.

Each rule gets a twin that runs the same code, but in which `chain` means `chain.forward`, and so
on. That saves the trips through `Primitive.__call__`, and changes no result.
"""

from __future__ import annotations

from types import FunctionType
from typing import Any

from tinygrad_course.autodiff.primitive import PRIMITIVES, Primitive, RulePerPosition


def add_twins(names: dict[str, Any]) -> None:
    """Set the `array_rules` of each primitive, given the names in the module of the rules."""
    forwards = {name: x.forward if isinstance(x, Primitive) else x for name, x in names.items()}

    def twin(rule: Any) -> Any:
        if getattr(rule, "__globals__", None) is not names:
            return rule
        return FunctionType(rule.__code__, forwards, None, rule.__defaults__, rule.__closure__)

    for op in PRIMITIVES.values():
        if not isinstance(op.rules, RulePerPosition):
            op.array_rules = [twin(rule) for rule in op.rules]
