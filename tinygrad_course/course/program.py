"""Write a model's backpropagation as the vectorised NumPy that a teacher would write."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from tinygrad_course.autodiff import Tensor
from tinygrad_course.course.equations import Equations
from tinygrad_course.course.formulas import Formula, symbol
from tinygrad_course.course.formulas.writing import SUM, Code
from tinygrad_course.course.stages import Stage


class _AnyBatch(Code):
    """Code that also suits a batch of another size, and indices that came as floats."""

    def __init__(self, examples: int) -> None:
        self.rows = (examples,)

    def piece(self, f: Formula) -> tuple[str, int]:
        if f.op == "reshape" and f.shape[:1] == f.args[0].shape[:1] == self.rows:
            return self.method(f.args[0], "reshape", "m", *map(str, f.shape[1:]))
        if f.op in ("take", "scatter"):
            indices = [symbol(f"np.int64({self.write(index)})") for index in f.args[1:]]
            f = dataclasses.replace(f, args=(f.args[0], *indices))
        return super().piece(f)


class Program:
    """`source` is a script that starts from the arrays in `given`, and sets J, dW1, db1, …"""

    def __init__(self, equations: Equations) -> None:
        self.equations, self.run, self.names = equations, equations.run, equations.names
        self.helpers: dict[str, str] = {}
        self.given: dict[str, Any] = equations.given()
        self._finished: set[Tensor] = set()
        body = [*self._start(), "", *self._forward(), "", *self._cost(), "", *self._backward()]
        definitions = "".join(f"\n\n{source}\n" for source in dict.fromkeys(self.helpers.values()))
        shapes = [f"#   {name}: {np.shape(value)}" for name, value in self.given.items()]
        head = ["# These arrays must exist already. The explanation has them in .given", *shapes]
        self.source = "\n".join(["import numpy as np\n" + definitions, "", *head, *body]) + "\n"

    def _code(self, formula: Formula, at_least: int = 0) -> str:
        self.helpers |= formula.helpers
        self.given |= {name: np.array(value) for name, value in formula.constants.items()}
        return _AnyBatch(self.run.m).write(formula, at_least)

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
            for piece in self.equations.pieces[stage]:
                code = self._code(self.equations.value(piece.result))
                lines.append(f"{self.names[piece.result]} = {code}")
        return lines

    def _cost(self) -> list[str]:
        terms = [self.run.data_cost, *self.run.on_weights]
        loss, *penalties = (self._code(self.equations.value(term)) for term in terms)
        return ["# Cost", f"J = {loss}", *(f"J = J + {penalty}" for penalty in penalties)]

    def _backward(self) -> list[str]:
        lines = ["# Backward. Row k of a delta is the derivative of example k's own loss."]
        needed: set[Stage] = set()  # a delta is of use only if there are weights behind it
        for stage in self.run.stages:
            own = any(weight.trainable for weight in self.run.weights_of(stage))
            if own or not needed.isdisjoint(stage.sources):
                needed.add(stage)
        for stage in reversed(self.run.stages):
            if stage in needed and stage.z.dtype.kind == "f":
                lines += [*self._deltas(stage), *self._gradients(stage), ""]
        others = [w for w in self.run.weights if w in self.run.trained and w not in self._finished]
        return [*lines, *map(self._gradient, others)] if others else lines[:-1]

    def _deltas(self, stage: Stage) -> list[str]:
        pieces = self.equations.pieces[stage]
        values = [*(piece.result for piece in reversed(pieces)), stage.z]
        lines = []
        # The last g and the loss are taken in one go, so that g′ can cancel.
        if (
            stage is self.run.stages[-1]
            and (stage.g is None or len(stage.g.leaves) == len(stage.g.nodes) == 1)
            and (delta := self.equations.output_delta()) is not None
        ):
            lines.append(f"d{self.names[stage.z]} = {self._code(delta)}")
            self._finished.update([stage.a, stage.z])
        for value in values:
            if value not in self._finished:
                lines.append(f"d{self.names[value]} = {self._total(value)}")
                self._finished.add(value)
        return lines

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
