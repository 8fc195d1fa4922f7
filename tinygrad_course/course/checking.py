"""Check a student's own gradients, and name the slip if the numbers show one."""

from __future__ import annotations

import sys
from typing import Any, NamedTuple

import numpy as np

from tinygrad_course.autodiff import Variable
from tinygrad_course.course.health import typical_size
from tinygrad_course.course.notation import read_notation
from tinygrad_course.course.numbers import number
from tinygrad_course.course.recording import Backward
from tinygrad_course.course.round_off import allowances
from tinygrad_course.course.slips import TRANSPOSED, Slip, slips
from tinygrad_course.course.stages import Array
from tinygrad_course.course.thetas import reroll
from tinygrad_course.course.typesetting import printable


class Verdict(NamedTuple):
    """How one of the student's arrays compares with the true gradient."""

    name: str  # such as dW2
    layer: str
    ok: bool
    relative_difference: float
    slips: list[Slip]  # each of these would give exactly the student's numbers
    detail: str


class BackpropReport:
    """What `check_backprop` found. It is true if every gradient is right, and prints in full."""

    def __init__(self, verdicts: list[Verdict]) -> None:
        self.verdicts = verdicts  #: One for each array, from the output back to the input.
        self.ok = all(verdict.ok for verdict in verdicts)
        #: The name of the first wrong layer from the output, or None.
        self.layer = next((verdict.layer for verdict in verdicts if not verdict.ok), None)
        self._wrong = [v for v in verdicts if not v.ok and v.layer == self.layer]
        names = dict.fromkeys(slip.name for verdict in self._wrong for slip in verdict.slips)
        #: The slip in that layer, in a few words, or None if the numbers fit none.
        self.slip = " or ".join(names) or None

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        width = max((len(verdict.name) for verdict in self.verdicts), default=0)
        lines = [
            f"{v.name:{width}}  {'right' if v.ok else 'WRONG'}  "
            f"relative difference {v.relative_difference:<8.2g}  {v.layer}"
            for v in self.verdicts
        ]
        lines += ["", *(self._approval() if self.ok else self._diagnosis())]
        return printable("\n".join(lines), getattr(sys.stdout, "encoding", None) or "utf-8")

    def _approval(self) -> list[str]:
        gap = max((verdict.relative_difference for verdict in self.verdicts), default=0)
        if gap < 1e-3:
            return ["Every gradient is right."]
        return [
            f"Every gradient is right, as far as rounding lets us tell: the gap is {gap:.2g}.",
            "For a sharper check, use the starting weights, or float64.",
        ]

    def _diagnosis(self) -> list[str]:
        lines = [f'The first wrong layer from the output is "{self.layer}".']
        lines += [f"{verdict.name} {verdict.detail}" for verdict in self._wrong]
        for slip in dict.fromkeys(slip for verdict in self._wrong for slip in verdict.slips):
            names = " and ".join(verdict.name for verdict in self._wrong if slip in verdict.slips)
            lines.append(f"Your numbers for {names} fit a slip: {slip.name}. {slip.advice}")
        if self.slip is None:
            lines.append("tg.explain(model, x, y) has every z, a and δ, to compare with yours.")
        if any(not v.ok and v.layer != self.layer for v in self.verdicts):
            lines.append("Mend this layer first: those before it are computed from its δ.")
        return lines


def check_backprop(
    model: Any,
    x: Any,
    y: Any,
    grads: Any,
    *,
    loss: Any = None,
    sample_weight: Any = None,
    notation: str = "W",
    tolerance: float | None = None,
) -> BackpropReport:
    """Compare your own gradients of the cost J with the true ones.

    `grads` is in the order of `model.get_weights()`: `[dW1, db1, dW2, db2]`. Weights that are not
    trained may be None, or all be left out. With `notation="theta"` it is `[D1, D2]`, or those
    unrolled. Only round-off is forgiven; for numbers that you rounded, give a relative `tolerance`.

    >>> import tinygrad_course as tg
    >>> model = tg.Sequential([tg.Input((1,)), tg.Dense(1, "sigmoid")])
    >>> model.compile(loss="binary_crossentropy")
    >>> X, Y = np.array([[1.0], [2.0], [3.0]]), np.array([[0], [1], [1]])
    >>> dZ = model.predict(X) - Y
    >>> check_backprop(model, X, Y, [X.T @ dZ / 3, dZ.mean(axis=0)]).ok
    True
    >>> check_backprop(model, X, Y, [X.T @ dZ, dZ.sum(axis=0)]).slip
    '1/m forgotten'
    """
    if tolerance is not None and not 0 <= tolerance < 1:
        raise ValueError(f"tolerance is {tolerance}, but it is a share of a gradient: try 1e-3.")
    run = Backward(model, x, y, loss, sample_weight, training=False)
    thetas = read_notation(notation).has_bias_units
    given = _read_thetas(run, grads) if thetas else _read_gradients(run, grads)
    labels = _labels(run, thetas)
    with np.errstate(all="ignore"):
        allowed = allowances(run, given, tolerance)
        return BackpropReport(
            [
                _judge(run, weight, given[weight], allowed[weight], *labels[weight])
                for weight in labels
                if given.get(weight) is not None
            ]
        )


def _labels(run: Backward, thetas: bool) -> dict[Variable, tuple[str, str]]:
    """What to call each weight's gradient, and its layer; from the output back to the input."""
    labels: dict[Variable, tuple[str, str]] = {}
    for stage in reversed(run.stages):
        for weight in run.weights_of(stage):
            name = f"d{weight.name or 'weight'}"
            if stage.dense and weight is stage.layer.kernel:
                name = f"D{stage.number}[:, 1:]ᵀ" if thetas else f"dW{stage.number}"
            elif stage.dense and weight is stage.layer.bias:
                name = f"D{stage.number}[:, 0]" if thetas else f"db{stage.number}"
            labels.setdefault(weight, (name, run.owner_of(weight).name))
    for weight in run.weights:  # such as those of a layer that `call` never uses
        labels.setdefault(weight, (f"d{weight.name or 'weight'}", run.owner_of(weight).name))
    return labels


def _as_numbers(gradient: Any) -> Array:
    array = np.asarray(gradient)
    if array.dtype.kind not in "iuf":
        raise TypeError(f"A gradient is an array of numbers, but grads holds {gradient!r:.60}.")
    return array if array.dtype.kind == "f" else array.astype(float)


def _read_gradients(run: Backward, grads: Any) -> dict[Variable, Any]:
    everything = list(run.weights)
    trained = [weight for weight in everything if weight in run.trained]
    count = len(grads) if isinstance(grads, (list, tuple)) else None
    if not everything or count not in (len(everything), len(trained) or len(everything)):
        found = f"a {type(grads).__name__}" if count is None else f"{count} arrays"
        raise ValueError(
            f"grads is {found}, but the model has {len(everything)} weights, of shapes "
            f"{[weight.shape for weight in everything]}.\nPass a list in the order of "
            'model.get_weights(): [dW1, db1, dW2, db2]. For Θ matrices, add notation="theta".'
        )
    given: dict[Variable, Any] = {}
    for weight, gradient in zip(
        everything if count == len(everything) else trained, grads, strict=True
    ):
        if gradient is None and weight in run.trained:
            raise ValueError(f"grads has None for {weight.name} of {run.owner_of(weight)}.")
        array = None if gradient is None else _as_numbers(gradient)
        if weight in run.trained or (array is not None and array.any()):  # 0 means "not updated"
            given[weight] = array
    return given


def _read_thetas(run: Backward, grads: Any) -> dict[Variable, Any]:
    layers = list(dict.fromkeys(stage.layer for stage in run.dense))
    if not layers or run.trained - {weight for layer in layers for weight in layer.weights}:
        raise ValueError('Only Dense layers have a Θ. For this model, leave out notation="theta".')
    shapes = [(layer.units, layer.kernel.shape[0] + 1) for layer in layers]
    if isinstance(grads, np.ndarray) and grads.size in grads.shape:
        grads = reroll(grads, [shapes[0][1] - 1, *(units for units, _ in shapes)])
    matrices = [np.atleast_2d(_as_numbers(gradient)) for gradient in grads]
    if [matrix.shape for matrix in matrices] != shapes:
        raise ValueError(
            f"grads has the shapes {[matrix.shape for matrix in matrices]}, but the Θ matrices "
            f"have {shapes}.\nEach has a row per unit, with the bias first. Is one transposed?"
        )
    given = {layer.kernel: D[:, 1:].T for layer, D in zip(layers, matrices, strict=True)}
    return given | {layer.bias: D[:, 0] for layer, D in zip(layers, matrices, strict=True)}


def _judge(
    run: Backward, weight: Variable, yours: Array, allowed: Array, name: str, layer: str
) -> Verdict:
    true = run.gradient(weight)
    if not np.isfinite(true).all():
        raise ValueError(
            f'The true {name} of the layer "{layer}" is not finite, so nothing can be checked.\n'
            "Look for NaN or huge numbers in model.get_weights()."
        )
    if true.ndim < 2 and yours.size == true.size and yours.size in (*yours.shape, 1):
        yours = yours.reshape(true.shape)  # a bias may be a row or a column

    def fits(candidate: Array, found: Array = yours) -> bool:
        if found.shape != candidate.shape:
            return False
        size = np.abs(candidate).max()
        scale = size / np.abs(true).max() if true.any() else 1
        # Where the true gradient is mostly round-off, its allowance would let any numbers fit.
        return bool((np.abs(found - candidate) <= np.minimum(scale * allowed, size / 100)).all())

    if yours.shape == true.shape and (np.abs(yours - true) <= allowed).all():
        return Verdict(name, layer, True, _relative_difference(yours, true), [], "is right.")
    # Zeros fit any slip that happens to block every unit, and so they show none.
    fitting = [slip for slip, candidate in slips(run, weight) if yours.any() and fits(candidate)]
    if true.ndim == 2 and fits(true, yours.T):
        fitting.insert(0, TRANSPOSED)
    if yours.shape != true.shape:
        detail = f"has shape {yours.shape}, but it must have its weights' shape, {true.shape}."
        return Verdict(name, layer, False, np.nan, fitting, detail)
    gaps = np.abs(yours - true)
    excess = np.nan_to_num(np.where(gaps <= allowed, 0, gaps), nan=np.inf)
    at = np.unravel_index(excess.argmax(), true.shape)
    detail = (
        f"differs most at {[int(i) for i in at]}: you have {number(yours[at], 6)}, "
        f"and it is {number(true[at], 6)}."
    )
    difference = _relative_difference(yours, true)
    return Verdict(name, layer, False, difference, list(dict.fromkeys(fitting)), detail)


def _relative_difference(yours: Array, true: Array) -> float:
    """The course's measure: the size of the difference, over the sum of the sizes."""
    gap = typical_size(yours.astype(float) - true)
    return gap / (typical_size(yours) + typical_size(true)) if gap else 0.0
