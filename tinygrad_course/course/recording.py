"""Run a model once, forward and backward, keeping every value and leaving the model as it was."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from tinygrad_course import autodiff as ops
from tinygrad_course import keras
from tinygrad_course.autodiff import Primitive, Tensor, Variable
from tinygrad_course.autodiff.array_dot import refuse_if_dotted
from tinygrad_course.autodiff.mode import mode
from tinygrad_course.autodiff.tensor import births
from tinygrad_course.course.stages import Array, Stage, cut_out, find_stages
from tinygrad_course.course.thetas import theta_of
from tinygrad_course.keras.checks import read_examples, read_inputs
from tinygrad_course.keras.layers.nesting import find
from tinygrad_course.keras.losses.base import LossFunctionWrapper


class _Witness:
    """Hears of every operation, and completes the graph.

    Backpropagation records only what it must differentiate. To write a step out we need the rest
    too: the comparison in a leaky ReLU, say, or the arithmetic of a frozen layer.
    """

    def __init__(self, leaves: Iterable[Tensor]) -> None:
        self.leaves = set(leaves)

    def applied(
        self, op: Primitive, inputs: tuple[Any, ...], params: dict[str, Any], result: Tensor
    ) -> None:
        if not mode.recording:
            return
        if any(isinstance(x, Tensor) and (x.op is not None or x in self.leaves) for x in inputs):
            if isinstance(op.rules, Sequence) and len(op.rules) < len(inputs):
                missing = [None] * (len(inputs) - len(op.rules))  # no delta goes to these inputs
                op = Primitive(op.name, op.kind, op.forward, [*op.rules, *missing])
            result.op, result.inputs, result.params, result.scope = op, inputs, params, mode.scope
            result.values = [x._value if isinstance(x, Tensor) else x for x in inputs]

    def assigned(self, variable: Variable, value: Tensor) -> None:
        pass

    def recalled(self, tensor: Tensor, value: Any, stand_in: Tensor) -> None:
        pass

    def read(self, tensor: Tensor) -> None:
        pass


@contextmanager
def _witnessed(leaves: Iterable[Tensor]) -> Iterator[None]:
    """Record all that is computed from `leaves`."""
    outer, mode.tracer = mode.tracer, _Witness(leaves)
    try:
        with ops.recording(True), np.errstate(all="ignore"):
            yield
    finally:
        mode.tracer = outer


@contextmanager
def _left_as_it_was(model: Any) -> Iterator[None]:
    """Undo what running a model changes: statistics, Dropout's seeds, and random draws."""
    built, draws = model.built, ops.generator().bit_generator.state
    held = [x for layer in model.sublayers() for x in layer._held(Variable)]
    state = {variable: variable._value for variable in held if not variable.trainable}
    try:
        yield
    finally:
        for variable, value in state.items():
            variable._value = value
        if built:  # else the draws became its weights, and must not be drawn again
            ops.generator().bit_generator.state = draws


def require_model(model: Any) -> None:
    if not isinstance(model, keras.Model):
        fix = "Put it in a model: tg.Sequential([layer])." * isinstance(model, keras.layers.Layer)
        raise TypeError(f"The first argument must be a model, not {type(model).__name__}. {fix}")


class Forward:
    """The values of a model on a batch, stage by stage."""

    def __init__(self, model: Any, inputs: Sequence[Array], training: bool = False) -> None:
        self.model, self.m = model, len(inputs[0])
        self.inputs = [Tensor(x, requires_grad=x.dtype.kind == "f") for x in inputs]
        self.weights: dict[Any, Array] = {
            weight: weight._value for weight in model.weights
        }  # as they are now
        self.trained = set(model.trainable_weights)
        with _left_as_it_was(model), _witnessed([*self.inputs, *self.weights]):
            self.output = model(
                self.inputs if len(inputs) > 1 else self.inputs[0], training=training
            )
            self.penalties: list[Tensor] = model.losses
        outputs = find(Tensor, self.output)  # several only if there is no loss to compute
        names = [x.name for x in model.inputs] if model.graph else [""] * len(inputs)
        if len(names) == 1 and re.fullmatch(r"input_layer(_\d+)?", names[0]):
            names = [""]  # nobody chose this name
        self.stages = find_stages(self.inputs, names, outputs)
        self.dense = [stage for stage in self.stages if stage.dense]

    def weights_of(self, stage: Stage) -> list[Variable]:
        """The model's weights that a stage reads."""
        leaves = {*stage.body.leaves, *(stage.g.leaves if stage.g else ())}
        return [weight for weight in self.weights if weight in leaves]

    def is_frozen(self, stage: Stage) -> bool:
        weights = [weight for weight in self.weights_of(stage) if weight.trainable]
        return bool(weights) and self.trained.isdisjoint(weights)

    def owner_of(self, weight: Variable) -> Any:
        """The layer that a weight belongs to."""
        layers = reversed(self.model.sublayers())
        return next(layer for layer in layers if weight in set(layer.own_weights))

    def rows(self, values: Any) -> Array:
        """Values as a matrix with one row for each example."""
        array = np.asarray(values._value if isinstance(values, Tensor) else values)
        if array.shape[:1] != (self.m,):  # a statistic of the batch, which the examples share
            array = np.broadcast_to(array, (self.m, *array.shape))
        return array.reshape(self.m, -1)

    @cached_property
    @np.errstate(all="ignore")
    def slopes(self) -> dict[Stage, Array | None]:
        """g′(z) of each stage, a row per example; None where g mixes the units."""
        found = {stage: stage.slope() for stage in self.stages}
        return {s: None if slope is None else self.rows(slope) for s, slope in found.items()}

    def links(self, stage: Stage, example: int, units: Sequence[int]) -> list[Array]:
        """∂z/∂a for each source of a stage: a row for each a, a column for each of `units`."""
        if stage.dense and stage.z.ndim == 2:
            return [self.weights[stage.layer.kernel][:, list(units)]]
        links = [np.zeros((source.units, len(units))) for source in stage.sources]
        if stage.z.dtype.kind != "f" or stage.z.shape[:1] != (self.m,):
            return links
        for column, unit in enumerate(units):
            seed = np.zeros(stage.z.shape, stage.z.dtype)
            seed.reshape(self.m, -1)[example, unit] = 1
            deltas = stage.body.pull_back(seed)
            for link, source in zip(links, stage.sources, strict=True):
                if source.a in deltas:
                    link[:, column] = self.rows(deltas[source.a])[example]
        return links


class Backward(Forward):
    """The same with the cost J, each stage's deltas, and each weight's gradient."""

    def __init__(
        self, model: Any, x: Any, y: Any, loss: Any, sample_weight: Any, training: bool
    ) -> None:
        require_model(model)
        chosen = model.loss_function if loss is None else keras.losses.get(loss)
        if chosen is None:
            raise ValueError(
                "The model has no loss yet, so there is nothing to differentiate.\n"
                'Call model.compile(loss=...) first, or pass one here: loss="mse".'
            )
        self.loss: keras.losses.Loss = chosen
        with _left_as_it_was(model):
            examples = read_examples(model, x, y, sample_weight, loss=self.loss)
        start = next(births)
        super().__init__(model, examples.inputs, training)
        if self.stages[-1].is_input:
            raise ValueError("The model gives its input back unchanged, so it has no deltas.")
        self.y = Tensor(examples.targets)
        self.sample_weight = None if examples.weights is None else Tensor(examples.weights)

        # A penalty on activations is part of an example's own loss; one on weights is not.
        self.on_activations = [term for term in self.penalties if self._sees_data(term)]
        self.on_weights = [term for term in self.penalties if not self._sees_data(term)]
        with _witnessed([*self.inputs, *self.weights, self.y]):
            self.data_cost = self._data_cost(overridable=loss is None)
            self.cost = sum(self.on_weights, self.data_cost)
        refuse_if_dotted(self.trained, start, next(births))
        self.averaged = self._is_averaged()
        self.divisor = self.m if self.averaged else 1
        self.head = cut_out(self.data_cost, {t for s in self.stages for t in (s.z, s.a)})

        values = [t for s in self.stages for t in (s.z, s.a) if t.dtype.kind == "f"]
        weights = [weight for weight in self.weights if weight.dtype.kind == "f"]
        # Starting from m, not 1, undoes the mean: row k is then about example k's own loss.
        found = ops.gradients(self.data_cost, [*values, *weights], seed=self.divisor)
        self._deltas = dict(zip([*values, *weights], found, strict=True))
        self._penalty_slopes: dict[Tensor, Array] = {}
        for term in self.on_weights:
            for leaf, slope in cut_out(term, ()).pull_back(np.ones_like(term._value)).items():
                self._penalty_slopes[leaf] = self._penalty_slopes.get(leaf, 0) + slope

    def _sees_data(self, term: Tensor) -> bool:
        return not set(self.inputs).isdisjoint(ops.history(term))

    def _data_cost(self, overridable: bool) -> Tensor:
        """J without the penalties on weights."""
        if overridable and type(self.model).compute_loss is not keras.Model.compute_loss:
            x = self.inputs if len(self.inputs) > 1 else self.inputs[0]
            cost = ops.as_tensor(
                self.model.compute_loss(x, self.y, self.output, self.sample_weight)
            )
            for term in self.on_weights:
                cost = cost - term
            return cost
        cost = self.loss(self.y, self.output, self.sample_weight)
        return sum(self.on_activations, cost.sum() if cost.shape else cost)

    def _is_averaged(self) -> bool:
        """Whether J is the mean of the examples' losses, rather than their sum."""
        if isinstance(self.loss, LossFunctionWrapper) and self.m > 1:
            # A user's function may add up the batch itself. Then the batch twice costs double.
            with _witnessed([]):
                once, twice = (
                    float(
                        self.loss(
                            ops.concatenate([self.y] * n), ops.concatenate([self.output] * n)
                        ).sum()
                    )
                    for n in (1, 2)
                )
            return not abs(twice) > 1.5 * abs(once)
        return self.loss.reduction not in ("sum", "none")

    def own_loss(self, example: int) -> float:
        """L: what the loss makes of one example alone."""
        row = slice(example, example + 1)
        weight = None if self.sample_weight is None else self.sample_weight[row]
        with _witnessed([]):
            output = self.output[row]
            if logits := ops.logits_of(self.output):  # a slice would hide them from the loss
                output = getattr(ops, logits[0])(logits[1][row])
            return float(self.loss(self.y[row], output, weight).sum())

    def delta(self, value: Tensor) -> Array:
        """The derivative of each example's own loss by a value; for a weight, their sum."""
        found = self._deltas.get(value)
        return np.zeros(value.shape, value.dtype) if found is None else np.asarray(found._value)

    def bypasses(self, stage: Stage) -> bool:
        """Whether the loss starts from this stage's z, as a cross-entropy does when it can."""
        return stage.g is not None and self._deltas.get(stage.a) is None and not stage.users

    @staticmethod
    def penalised(term: Tensor) -> set[Tensor]:
        """The weights in one term of the penalty."""
        return set(cut_out(term, ()).leaves)

    def penalty_gradient(self, weight: Tensor) -> Array:
        return np.asarray(self._penalty_slopes.get(weight, np.zeros(weight.shape, weight.dtype)))

    def gradient(self, weight: Tensor) -> Array:
        """∂J/∂weight. A frozen weight has one too; training just does not use it."""
        with np.errstate(all="ignore"):
            return np.asarray(self.delta(weight) / self.divisor + self.penalty_gradient(weight))

    def as_theta(self, of: Callable[[Variable], Array], layer: Any) -> Array:
        """Something that is known `of` a Dense layer's kernel and bias, in the shape of Θ."""
        return theta_of(of(layer.kernel), None if layer.bias is None else of(layer.bias))


def record(
    model: Any,
    x: Any,
    y: Any = None,
    *,
    loss: Any = None,
    sample_weight: Any = None,
    training: bool = False,
) -> Forward:
    """The forward pass on data that has passed the gate; with `y`, the backward pass too."""
    if y is not None:
        return Backward(model, x, y, loss, sample_weight, training)
    if loss is not None or sample_weight is not None:
        raise TypeError("A loss and sample weights need targets. Pass y too.")
    require_model(model)
    inputs = read_inputs(model, x)
    for layer in model.sublayers():
        if isinstance(layer, keras.layers.Normalization):
            layer.require_adapted()
    return Forward(model, inputs, training)
