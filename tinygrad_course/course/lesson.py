"""The worked derivation of one pass: forward, the cost, the deltas, and the gradients."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from tinygrad_course.autodiff import Tensor, Variable
from tinygrad_course.course.notation import Notation
from tinygrad_course.course.recording import Backward
from tinygrad_course.course.remarks import about_cost, about_mode, about_output, about_units
from tinygrad_course.course.stages import Array, Stage
from tinygrad_course.course.thetas import theta_of
from tinygrad_course.course.typesetting import Phrase, Symbol, fits, joined, phrase
from tinygrad_course.course.units import UnitDeltas


class Line(NamedTuple):
    style: Literal["title", "section", "heading", "equation", "remark"]
    pieces: Phrase


def _equation(*sides: Any) -> Line:
    """Things that are equal. A side that is None or empty is left out."""
    written = [phrase("{}", side) for side in sides if side is not None]
    return Line("equation", joined(" = ", [side for side in written if side]))


def _remark(template: str, *parts: Any) -> Line:
    return Line("remark", phrase(template, *parts))


class Lesson:
    """Iterate over it for its lines."""

    def __init__(self, run: Backward, notation: Notation) -> None:
        self.run, self.notation, self.thetas = run, notation, notation.has_bias_units
        self.units = UnitDeltas(run, notation, example=0)
        self.equations = self.units.equations
        self.stages = [stage for stage in run.stages if not stage.is_input]

    def __iter__(self) -> Iterator[Line]:
        run = self.run
        examples = "1 example" if run.m == 1 else f"m = {run.m} examples"
        yield Line("title", phrase("Backpropagation through {}, on {}", run.model.name, examples))
        if run.m > 1:
            yield _remark("Each {} is an example.", "column" if self.thetas else "row")
        yield from (Line("remark", words) for words in about_mode(run))
        yield Line("section", ["1  Forward"])
        for stage in run.stages:
            yield from self._forward(stage)
        yield Line("section", ["2  Cost"])
        yield from self._cost()
        yield Line("section", ["3  Backward"])
        yield from self._backward()
        yield Line("section", ["4  Gradients"])
        yield from self._gradients()

    def _heading(self, stage: Stage) -> Line:
        named = f"  ({stage.name})" * bool(stage.name)
        return Line("heading", [self.notation.heading(stage) + named])

    def _shown(self, values: Any) -> Array:
        return self.notation.arranged(self.run.rows(values))

    def _weights(self, stage: Stage) -> tuple[Array, Array | None]:
        return self.run.weights[stage.layer.kernel], self.run.weights.get(stage.layer.bias)

    def _with_bias_units(self, stage: Stage) -> Array:
        a = stage.sources[0].a.numpy()
        rows: Array = np.insert(a.reshape(-1, a.shape[-1]), 0, 1, axis=1)
        return rows.T

    def _forward(self, stage: Stage) -> Iterator[Line]:
        z, a = self.notation.z(stage), self.notation.a(stage)
        yield self._heading(stage)
        if stage.is_input:
            yield _equation(
                a, None if self.thetas or a.above else Symbol("a", "[0]"), self._shown(stage.a)
            )
        elif stage.dense:
            yield self._affine(stage)
        elif stage.body.nodes:
            rule = self.equations.briefly(lambda: self.equations.value(stage.z))
            yield _equation(z, rule, self._shown(stage.z))
        else:
            yield _equation(z, self.notation.a(stage.sources[0]))
        if stage.g is not None:
            rule = self.equations.briefly(lambda: self.equations.value(stage.a))
            yield _equation(a, rule, self._shown(stage.a))
        elif stage.dense:
            yield _equation(a, z)

    def _affine(self, stage: Stage) -> Line:
        n, (W, b) = self.notation, self._weights(stage)
        before = n.a(stage.sources[0])
        if self.thetas:
            rule = phrase("{} [1; {}]", n.weights(stage), before)
            numbers = [theta_of(W, b), self._with_bias_units(stage)]
        else:
            rule = phrase(
                "{} {}{}", before, n.weights(stage), [] if b is None else [" + ", n.bias(stage)]
            )
            numbers = [self._shown(stage.sources[0].a), W, *([] if b is None else [b])]
        template = "{} {} + {}" if len(numbers) == 3 else "{} {}"
        worked = phrase(template, *numbers) if fits(*numbers) and stage.z.ndim == 2 else None
        return _equation(n.z(stage), rule, worked, self._shown(stage.z))

    def _cost(self) -> Iterator[Line]:
        run, one_hot = self.run, self.equations.one_hot
        yield Line("heading", [run.loss.name])
        if one_hot is not None:
            yield _remark("Written one-hot, the labels have a 1 at the right class.")
        yield _equation(Symbol("y"), self._shown(run.y if one_hot is None else one_hot) * 1.0)
        if run.sample_weight is not None:
            yield _equation("sample weights s", self._shown(run.sample_weight))
        rule = self.equations.briefly(lambda: self.equations.value(run.data_cost))
        yield _equation("loss" if run.on_weights else Symbol("J"), rule, float(run.data_cost))
        for term in run.on_weights:
            rule = self.equations.briefly(partial(self.equations.value, term))
            yield _equation("penalty", rule, float(term))
        if run.on_weights:
            parts = [phrase("{}", float(term)) for term in (run.data_cost, *run.on_weights)]
            yield _equation(Symbol("J"), joined(" + ", parts), float(run.cost))
        yield from (Line("remark", words) for words in about_cost(run))

    def _backward(self) -> Iterator[Line]:
        whose = "the example's" if self.run.m == 1 else "each example's own"
        yield _remark("δ = ∂L/∂z says how fast {} loss L changes with z.", whose)
        worked = self.units.worth_working()
        for stage in reversed(self.stages):
            yield self._heading(stage)
            yield from self._hidden(stage) if stage.users else self._output(stage)
            if stage is worked.stage:
                which = " of the first example" * (self.run.m > 1)
                yield _remark("One unit{}, worked:", which)
                yield Line("equation", self.units.backward(worked))
                yield from (Line("remark", words) for words in about_units(self.run, stage))

    def _output(self, stage: Stage) -> Iterator[Line]:
        rule = self.equations.briefly(lambda: self.units.output_rule)
        yield _equation(self.notation.delta(stage), rule, self._shown(self.run.delta(stage.z)))
        yield from (Line("remark", words) for words in about_output(self.run, self.equations))

    def _hidden(self, stage: Stage) -> Iterator[Line]:
        run, n = self.run, self.notation
        delta, deltas = n.delta(stage), self._shown(run.delta(stage.z))
        if stage.g is None:
            yield _equation(delta, *self._arriving(stage), deltas)
            return
        arriving, totals = phrase("∂L/∂{}", n.a(stage)), self._shown(run.delta(stage.a))
        yield _equation(arriving, *self._arriving(stage), totals)
        if (slopes := run.slopes[stage]) is None:
            g = stage.g
            yield _remark(
                "Each output of {} depends on every z, so g′ is no one number.", stage.activation
            )
            yield _equation(
                delta, self.equations.briefly(lambda: self.equations.through(g, stage.z)), deltas
            )
            return
        slope = phrase("g′({})", n.z(stage))
        rule = self.equations.briefly(lambda: self.equations.slope(stage))
        yield _equation(slope, rule, self._shown(slopes))
        yield _equation(delta, phrase("{} * {}", arriving, slope), deltas)
        if blocked := np.count_nonzero(slopes == 0):
            template = "g′ is 0 in {} of {} places. Those units are blocked: no delta gets through."
            yield _remark(template, blocked, slopes.size)

    def _arriving(self, stage: Stage) -> tuple[Phrase, Phrase | None]:
        """The rule for what comes back to a stage, and the same with the numbers put in."""
        user, n = stage.users[0], self.notation
        if len(stage.users) > 1 or not user.dense or stage.a in self.run.head.leaves:
            return self.equations.briefly(lambda: self.equations.shares(stage.a)), None
        W, deltas = self._weights(user)[0], self._shown(self.run.delta(user.z))
        if self.thetas:
            rule = phrase("{} {}, without the bias row", n.weights(user).T, n.delta(user))
            numbers = [W, deltas]
        else:
            rule, numbers = phrase("{} {}", n.delta(user), n.weights(user).T), [deltas, W.T]
        return rule, phrase("{} {}", *numbers) if fits(*numbers) and user.z.ndim == 2 else None

    def _gradients(self) -> Iterator[Line]:
        run = self.run
        yield _remark("A weight's gradient is the a that goes into it times the δ that comes back.")
        if run.m > 1:
            mean = f", and 1/m = 1/{run.m} comes in here, as J is their mean" * run.averaged
            yield _remark("The matrix product adds that up over the examples{}.", mean)
        done: set[Variable] = set()
        for stage in self.stages:
            weights = [w for w in run.weights_of(stage) if w.trainable and w not in done]
            if not weights:
                continue
            done.update(weights)
            yield self._heading(stage)
            if stage.dense:
                yield from self._dense_gradients(stage)
            for weight in weights:
                if not (stage.dense and weight in stage.body.leaves):
                    name = self.equations.typeset(self.equations.names[weight])
                    yield _equation(phrase("∂J/∂{}", name), np.atleast_1d(run.gradient(weight)))
            if run.is_frozen(stage):
                yield _remark(
                    "This layer is frozen. Deltas pass through it, but it is not updated."
                )

    def _dense_gradients(self, stage: Stage) -> Iterator[Line]:
        run, n, layer = self.run, self.notation, stage.layer
        calls = [other for other in run.dense if other.layer is layer]
        if len(calls) > 1:
            yield _remark("These weights are used {} times, so their gradients add up.", len(calls))
        if self.thetas:
            yield from self._theta_gradients(stage, calls)
            return
        products = [phrase("{} {}", n.a(call.sources[0]).T, n.delta(call)) for call in calls]
        rule, worked = self._averaged(products, layer.kernel), None
        numbers = [self._shown(stage.sources[0].a).T, self._shown(run.delta(stage.z))]
        if len(calls) == 1 and fits(*numbers) and stage.z.ndim == 2:
            share = f"(1/{run.divisor}) " * (run.divisor > 1)
            penalty = run.penalty_gradient(layer.kernel)
            worked = phrase("{}{} {}{}", share, *numbers, [" + ", penalty] if penalty.any() else [])
        yield _equation(
            phrase("∂J/∂{}", n.weights(stage)), rule, worked, run.gradient(layer.kernel)
        )
        if layer.bias is not None:
            sums = [phrase("Σ " * (run.m > 1) + "{}", n.delta(call)) for call in calls]
            rule = self._averaged(sums, layer.bias)
            yield _equation(phrase("∂J/∂{}", n.bias(stage)), rule, run.gradient(layer.bias))

    def _averaged(self, terms: list[Phrase], weight: Tensor) -> Phrase:
        """The terms' sum over m, and the slope of the weight's penalty."""
        total = joined(" + ", terms)
        if self.run.divisor > 1:
            total = phrase("(1/m) ({})" if len(terms) > 1 else "(1/m) {}", total)
        if not any(weight in self.run.penalised(term) for term in self.run.on_weights):
            return total
        penalty = self.equations.briefly(lambda: self.equations.penalty_slope(weight))
        return phrase("{} + {}", total, penalty or "the penalty's slope")

    def _theta_gradients(self, stage: Stage, calls: list[Stage]) -> Iterator[Line]:
        run, n, layer = self.run, self.notation, stage.layer
        total, D = (n.weights(stage)._replace(letter=letter) for letter in "ΔD")
        products = [phrase("{} [1; {}]ᵀ", n.delta(call), n.a(call.sources[0])) for call in calls]
        yield _equation(total, joined(" + ", products), run.as_theta(run.delta, layer))
        rule = phrase("{}{}", total, " / m" * (run.divisor > 1))
        penalty, theta = run.as_theta(run.penalty_gradient, layer), n.weights(stage)
        if penalty.any():
            rule = phrase("{} + {}", rule, self._theta_penalty(stage, penalty))
        yield _equation(D, phrase("∂J/∂{}", theta), rule, run.as_theta(run.gradient, layer))
        if layer.bias is None:
            yield _remark("This layer has no bias, so the first column of {} stays 0.", theta)

    def _theta_penalty(self, stage: Stage, slope: Array) -> Phrase:
        """The course's (λ/m) Θ, if that is what the penalty's slope is."""
        W = self._weights(stage)[0].T
        with np.errstate(all="ignore"):
            ratio = float(np.sum(slope[:, 1:] * W) / np.sum(W * W))
        if slope[:, 0].any() or not np.allclose(slope[:, 1:], ratio * W, rtol=1e-4, atol=0):
            return phrase("the penalty's slope {}", slope)
        template = "(λ/m) {}, with λ = {} and the bias column left out"
        return phrase(template, self.notation.weights(stage), ratio * self.run.m)
