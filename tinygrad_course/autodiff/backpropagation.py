"""Backpropagation: walk the graph from the result to the leaves, passing deltas to inputs."""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from tinygrad_course.autodiff import primitives
from tinygrad_course.autodiff.array_dot import refuse_if_dotted
from tinygrad_course.autodiff.mode import mode, recording
from tinygrad_course.autodiff.tensor import Tensor, TensorLike, as_tensor, wrap

STAY_IN_THE_GRAPH = (
    "Plain numbers and arrays have no history: write X @ w for X.dot(w), tg.exp for math.exp,\n"
    "and tg.stack or tg.concatenate for np.array([...]), np.c_ and np.r_."
)


def history(output: Tensor, since: int = 0) -> list[Tensor]:
    """`output` and all that it was computed from, inputs first.

    A node born before `since` counts as a leaf. This is a loop, not recursion, so that a graph can
    be deeper than Python's stack.
    """
    nodes, seen = [output], {output}
    for node in nodes:
        if node.birth >= since:
            for x in node.inputs:
                if isinstance(x, Tensor) and x not in seen:
                    seen.add(x)
                    nodes.append(x)
    nodes.sort(key=attrgetter("birth"))
    return nodes


@np.errstate(all="ignore")
def propagate(
    nodes: list[Tensor], wanted: set[Tensor], seed: Any, since: int = 0
) -> dict[Tensor, Any]:
    """The delta of each wanted node, given the delta of the last one.

    The deltas are Tensors if the seed is one, so that they have a graph of their own. Otherwise the
    same rules run on bare arrays, which is quicker.
    """
    on_tensors = isinstance(seed, Tensor)
    deltas = {nodes[-1]: seed}
    for node in reversed(nodes):
        if node.op is None or node not in deltas or node.birth < since:
            continue
        # Every user of this node is younger and has had its turn, so the delta is complete.
        if on_tensors:
            rules, args = node.op.rules, (deltas[node], node, *_as_seen(node))
        else:
            rules, args = node.op.array_rules, (deltas[node], node._value, *node.values)
        for position, x in enumerate(node.inputs):
            if x in wanted and (rule := rules[position]) is not None:
                share = rule(*args, **node.params) if node.params else rule(*args)
                if share.shape != x._value.shape or share.dtype is not x._value.dtype:
                    share = unbroadcast(share, x)
                deltas[x] = deltas[x] + share if x in deltas else share
    return deltas


def unbroadcast(delta: Any, x: Tensor) -> Any:
    """Give a delta the shape and dtype of `x`: a value used in many places gets their sum."""
    shape, dtype = x._value.shape, x._value.dtype
    if extra := delta.ndim - len(shape):
        delta = delta.sum(tuple(range(extra)))
    if delta.shape != shape:
        stretched = tuple(i for i, size in enumerate(shape) if size != delta.shape[i])
        delta = delta.sum(stretched, keepdims=True)
    return delta if delta.dtype == dtype else delta.astype(dtype)


def _as_seen(node: Tensor) -> list[Any]:
    """The node's inputs, with the old value of any Variable that has been assigned to since."""
    inputs = list(node.inputs)
    for position, (x, value) in enumerate(zip(node.inputs, node.values, strict=True)):
        if isinstance(x, Tensor) and x._value is not value:
            old = inputs[position] = wrap(value)
            old.op, old.inputs, old.values = primitives.identity, (x,), [value]
            old.requires_grad = x.requires_grad
            if mode.tracer is not None:
                mode.tracer.recalled(x, value, old)
    return inputs


def _first_delta(output: Tensor, seed: TensorLike | None, as_a_tensor: bool) -> Any:
    if seed is None:
        first = wrap(np.ones(output.shape, output.dtype) if output.shape else output.dtype.type(1))
    else:
        first = as_tensor(seed, output.dtype)
        if first.shape != output.shape:
            raise ValueError(f"The seed has shape {first.shape}, but the result {output.shape}.")
    # A tracer hears only of what is done to Tensors.
    return first if as_a_tensor or mode.tracer is not None else first._value


def require_one_number(output: Tensor) -> None:
    if output._value.size != 1:
        raise ValueError(
            f"A gradient needs one number to differentiate, but the result has shape "
            f"{output.shape}.\nReduce it first, with .sum() or .mean()."
        )


def backward(output: Tensor, seed: TensorLike | None = None) -> None:
    """Set `.grad` on `output` and on everything in its history that requires one."""
    if not output.requires_grad:
        raise ValueError(
            "This Tensor was not computed from anything that requires a gradient.\n"
            "Make its inputs with tg.Variable(...) or tg.Tensor(..., requires_grad=True), "
            f"and compute it outside tg.no_grad().\n{STAY_IN_THE_GRAPH}"
        )
    if seed is None:
        require_one_number(output)
    nodes = history(output)
    wanted = {node for node in nodes if node.requires_grad}
    refuse_if_dotted(wanted, 0, output.birth)
    with recording(False):
        deltas = propagate(nodes, wanted, _first_delta(output, seed, False))
    for node in wanted:
        node._grad = deltas.get(node)


def gradients(
    output: Tensor,
    sources: Sequence[Tensor],
    seed: TensorLike | None = None,
    record: bool = False,
    since: int = 0,
) -> list[Tensor | None]:
    """The derivative of `output` by each source, or None if it does not depend on that source.

    An output of several numbers counts as their sum. With `record`, the gradients have a graph and
    can be differentiated in turn. No `.grad` is changed.

    >>> x = Tensor(3.0, requires_grad=True)
    >>> (slope,) = gradients(x**3, [x], record=True)
    >>> slope, gradients(slope, [x])
    (Tensor(27.), [Tensor(18.)])
    """
    nodes = history(output, since)
    wanted = set(sources)
    for node in nodes:
        if node.birth >= since and not wanted.isdisjoint(node.inputs):
            wanted.add(node)
    if since:
        refuse_if_dotted(sources, since, output.birth)
    with recording(record):
        deltas = propagate(nodes, wanted, _first_delta(output, seed, record), since)
    found = [deltas.get(source) for source in sources]
    return [delta if delta is None or isinstance(delta, Tensor) else wrap(delta) for delta in found]
