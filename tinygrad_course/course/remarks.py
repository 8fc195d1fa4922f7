"""Answers to what students ask at each step. Each is given only where the graph bears it out."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tinygrad_course import autodiff as ops
from tinygrad_course.course.equations import Equations
from tinygrad_course.course.recording import Backward, Forward
from tinygrad_course.course.stages import Array, Stage
from tinygrad_course.course.typesetting import Phrase, phrase
from tinygrad_course.keras import layers, losses


def about_mode(run: Forward) -> Iterator[Phrase]:
    """What the layers that tell training from prediction are doing."""
    if any(isinstance(stage.layer, layers.Dropout) for stage in run.stages):
        yield ["Dropout drops the units that it would drop in the next training step."]
    elif any(isinstance(x, layers.Dropout) and x.rate for x in run.model.sublayers()):
        yield ["Dropout is off, as in evaluate. Pass training=True to see it on."]
    normed = [stage for stage in run.stages if isinstance(stage.layer, layers.BatchNormalization)]
    if any(str(node.op) == "mean" for stage in normed for node in stage.body.nodes):
        yield ["BatchNormalization uses this batch's statistics: each δ hears from every example."]
    elif normed:
        yield ["BatchNormalization uses its moving statistics, as in evaluate."]


def outputs_averaged(run: Backward) -> int:
    """How many outputs of one example the loss takes the mean of: 1 if it takes none."""
    for node in run.head.nodes:
        if str(node.op) == "mean":
            shape = node.inputs[0].shape
            if len(shape) == run.output.ndim > 1 and len(shape) - 1 in node.params["axis"]:
                # A user's loss may multiply the mean back up, so see what each term really counts.
                (share,) = ops.gradients(run.data_cost, [node.inputs[0]], seed=run.divisor)
                if share is not None and np.allclose(run.rows(share), _weights(run) / shape[-1]):
                    return int(shape[-1])
    return 1


def about_cost(run: Backward) -> Iterator[Phrase]:
    if (squash := _cross_entropy_of(run)) and run.stages[-1].z in run.head.leaves:
        usual = "−y log a − (1 − y) log(1 − a)" if squash == "sigmoid" else "−Σ y log a"
        yield phrase("The loss is {}, computed from z, as a may round to 0 or 1.", usual)
    if run.m > 1:
        how = "mean" if run.averaged else "sum"
        yield phrase("The batch's loss is the {} of the m examples' own losses L.", how)
    if (outputs := outputs_averaged(run)) > 1:
        template = "L is a mean over the {} outputs, not a sum, so every δ has a factor of 1/{}."
        yield phrase(template, outputs, outputs)
        if outputs == 2 and isinstance(run.loss, losses.MeanSquaredError):
            yield ["The slope of a square has a factor of 2, so here neither is left."]
    if run.on_activations:
        yield ["What the layers add to the loss, such as a penalty on activations, is part of L."]
    if run.on_weights:
        yield ["The penalty depends on no z. It changes no δ, and comes in with the gradients."]


def about_output(run: Backward, equations: Equations) -> Iterator[Phrase]:
    """Why g′ is in the output's delta, or why it is not."""
    last = run.stages[-1]
    squash = _cross_entropy_of(run)
    if squash is None:
        slope = equations.briefly(lambda: equations.slope(last), plain=True)
        if last.g is None:
            yield ["The output is linear, so g′ = 1, and δ is the slope of the loss."]
        elif slope and not run.bypasses(last):
            yield phrase("This is ∂L/∂a times g′ = {}. Where g is flat, little is learned.", slope)
        return
    if last.activation != squash:
        yield phrase("The loss is given the logits z, and takes a = {}(z) itself.", squash)
    if squash == "softmax":
        yield [
            "Why is there no g′? L = −Σ y log a, and log a = z − log Σ exp(z): the logarithm "
            "undoes the softmax's exp. The slope of log Σ exp(z) is a, which leaves a − y."
        ]
        return
    yield [
        "Why is there no g′? The logistic loss has ∂L/∂a = (a − y) / (a (1 − a)), and the sigmoid "
        "has g′ = a (1 − a). In their product g′ cancels, which leaves a − y."
    ]
    a = float(run.rows(ops.sigmoid(last.z.detach().astype(float)))[0, 0])
    y, delta = float(run.rows(run.y)[0, 0]), float(run.rows(run.delta(last.z))[0, 0])
    if 0 < a < 1 and np.isclose(delta * outputs_averaged(run), a - y, 1e-3, 0):
        slope_of_g = a * (1 - a)
        which = "Here" if run.y.size == 1 else "For the first output of the first example"
        yield phrase("{}: {} × {} = {}.", which, (a - y) / slope_of_g, slope_of_g, a - y)


def about_units(run: Backward, stage: Stage) -> Iterator[Phrase]:
    """Why the units of a hidden layer learn different things, or why they cannot."""
    deltas, a = run.rows(run.delta(stage.z)), run.rows(stage.a)
    if not stage.dense or not stage.users or stage.units < 2 or not np.isfinite(deltas).all():
        return
    if (deltas == deltas[:, :1]).all() and (a == a[:, :1]).all():
        yield [
            "Every unit of this layer has the same a and the same δ, so all get the same update. "
            "Random starting weights are what breaks this symmetry."
        ]
    elif (deltas != deltas[:, :1]).any():
        yield [
            "Why do the units learn different things? All see the same inputs, but each has its "
            "own weights and its own g′, so each gets its own δ, and so its own update."
        ]


def _cross_entropy_of(run: Backward) -> str | None:
    """ "sigmoid" or "softmax", if the loss is the cross-entropy that goes with it."""
    last = run.stages[-1]
    steps = {str(node.op) for node in run.head.nodes}
    if last.z in run.head.leaves:  # the library's own forms, which start from the logits
        if "softplus" in steps and (last.g is None or run.bypasses(last)):
            return "sigmoid" if _is_error(run, ops.sigmoid(last.z.detach()).numpy()) else None
        if steps & {"log_softmax", "logsumexp"} and (last.g is None or run.bypasses(last)):
            return "softmax" if _is_error(run, ops.softmax(last.z.detach()).numpy()) else None
    if "log" in steps and last.activation in ("sigmoid", "softmax"):  # a user's own
        return last.activation if _is_error(run, last.a.numpy()) else None
    return None


def _is_error(run: Backward, a: Array) -> bool:
    """Whether each example's output delta is a multiple of a − y."""
    y = run.y.numpy()
    if y.size != a.size:
        y = y[..., None] == np.arange(a.shape[-1])
    if y.size != a.size:
        return False
    error, delta = run.rows(a) - run.rows(y), run.rows(run.delta(run.stages[-1].z))
    return bool(np.allclose(delta * outputs_averaged(run), _weights(run) * error, 1e-3, 1e-6))


def _weights(run: Backward) -> Array:
    return np.ones(1) if run.sample_weight is None else run.rows(run.sample_weight)[:, :1]
