"""Write a model's backpropagation as the vectorised NumPy that a teacher would write."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from tinygrad_course.autodiff import Tensor
from tinygrad_course.course.equations import Equations
from tinygrad_course.course.formulas import Formula
from tinygrad_course.course.formulas.writing import SUM, Code
from tinygrad_course.course.stages import Stage


class Program:
    """`source` is a script. It starts from the arrays in `given`, and sets J, dW1, db1 and so on."""

    def __init__(self, equations: Equations) -> None:
        self.equations, self.run, self.names = equations, equations.run, equations.names
        self.helpers: dict[str, str] = {}
        self.given: dict[str, Any] = equations.given()
        self._finished: set[Tensor] = set()
        body = [*self._start(), "", *self._forward(), "", *self._cost(), "", *self._backward()]
        definitions = "".join(f"\n\n{source}\n" for source in dict.fromkeys(self.helpers.values()))
        shapes = [f"#   {name}: {np.shape(value)}" for name, value in self.given.items()]
        head = ["# These arrays must exist already. The explanation has them in .given", *shapes]
        self.source = "\n".join(["import numpy as np", definitions, *head, *body]) + "\n"

    def _code(self, formula: Formula, at_least: int = 0) -> str:
        self.helpers |= formula.helpers
        self.given |= {name: np.array(value) for name, value in formula.constants.items()}
        return Code().write(formula, at_least)

    def _sum(self, terms: list[Formula]) -> str:
        if len(terms) == 1:
            return self._code(terms[0])
        return " + ".join(self._code(term, SUM) for term in terms)

    def _start(self) -> list[str]:
        sizes = "".join(f", {size}" for size in self.run.y.shape[1:])
        lines = [f"m = len({self.names[self.run.inputs[0]]})", f"Y = Y.reshape(m{sizes})"]
        if (one_hot := self.equations.one_hot) is not None:
            lines.append(f"Y_hot = Y[..., None] == np.arange({one_hot.shape[-1]})")
        return lines

    def _forward(self) -> list[str]:
        lines = ["# Forward. Each row is an example."]
        for stage in self.run.stages:
            for piece in (stage.body, stage.g):
                if piece and piece.nodes:
                    code = self._code(self.equations.value(piece.result))
                    lines.append(f"{self.names[piece.result]} = {code}")
        return lines

    def _cost(self) -> list[str]:
        terms = [self.run.data_cost, *self.run.on_weights]
        loss, *penalties = (self._code(self.equations.value(term)) for term in terms)
        return ["# Cost", f"J = {loss}", *(f"J = J + {penalty}" for penalty in penalties)]

    def _backward(self) -> list[str]:
        lines = ["# Backward. Row k of a delta is the derivative of example k's own loss."]
        for stage in reversed(self.run.stages):
            if not stage.is_input and stage.z.dtype.kind == "f":
                lines += [*self._deltas(stage), *self._gradients(stage), ""]
        others = [w for w in self.run.weights if w in self.run.trained and w not in self._finished]
        return [*lines, *map(self._gradient, others)] if others else lines[:-1]

    def _deltas(self, stage: Stage) -> list[str]:
        if stage is self.run.stages[-1] and not (stage.g and self._has_weights(stage.g.leaves)):
            if (delta := self.equations.output_delta()) is not None:
                self._finished.add(stage.z)
                return [f"d{self.names[stage.z]} = {self._code(delta)}"]
        values = [x for x in dict.fromkeys([stage.a, stage.z]) if x not in self._finished]
        self._finished.update(values)
        return [f"d{self.names[x]} = {self._total(x)}" for x in values]

    def _has_weights(self, leaves: Iterable[Tensor]) -> bool:
        return any(leaf in self.run.weights for leaf in leaves)

    def _total(self, tensor: Tensor) -> str:
        return self._sum(self.equations.shares(tensor)) or f"np.zeros_like({self.names[tensor]})"

    def _gradients(self, stage: Stage) -> list[str]:
        """A weight that several stages share waits until all their deltas are known."""
        earlier = self.run.stages[: self.run.stages.index(stage)]
        waiting = {weight for other in earlier for weight in self.run.weights_of(other)}
        ready = [w for w in self.run.weights_of(stage) if w.trainable and w not in waiting]
        self._finished.update(ready)
        return [self._gradient(weight) for weight in ready]

    def _gradient(self, weight: Tensor) -> str:
        shares = self.equations.shares(weight)
        code = self._total(weight)
        if self.run.averaged and shares:
            simple = len(shares) == 1 and shares[0].op not in ("add", "subtract")
            code = f"{code} / m" if simple else f"({code}) / m"
        penalties = [self._code(term, SUM) for term in self.equations.penalty_slope(weight)]
        frozen = "  # frozen: training does not use it" * (weight not in self.run.trained)
        return f"d{self.names[weight]} = {' + '.join([code, *penalties])}{frozen}"
