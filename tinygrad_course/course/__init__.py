"""Backpropagation as the course teaches it: worked through, checked, and in the Θ notation.

`recording` runs a model once and `stages` cuts its graph into layers. `equations` derives each
step's formula, which `lesson` writes as a derivation and `program` as NumPy.
"""

from tinygrad_course.course.checking import BackpropReport, check_backprop
from tinygrad_course.course.explanation import Explanation, LayerExplanation, explain
from tinygrad_course.course.thetas import (
    cost_function,
    from_thetas,
    one_vs_all_loss,
    reroll,
    to_thetas,
    unroll,
)

__all__ = [
    "BackpropReport",
    "Explanation",
    "LayerExplanation",
    "check_backprop",
    "cost_function",
    "explain",
    "from_thetas",
    "one_vs_all_loss",
    "reroll",
    "to_thetas",
    "unroll",
]
