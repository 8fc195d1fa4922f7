"""Kernels that only move entries: batches in, results out, joins, transposes and indexing."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tinygrad_course.compiler.native.frame import KernelCode, flat
from tinygrad_course.compiler.native.ir import INT64, Index, Value
from tinygrad_course.compiler.native.layout import Op, View, dense_strides, parts, squeezed
from tinygrad_course.compiler.program import Shape

WORTH_SHUFFLING = 1024  # a smaller transpose is done one entry at a time, which compiles faster

Place = tuple[str, Shape]  # an address, and the strides from it


def move(
    code: KernelCode,
    shape: Shape,
    dtype: np.dtype[Any],
    to: Place,
    source: Place,
    add: bool = False,
) -> None:
    """Copy or add a block, touching no byte outside it: it may lie in the user's own array."""
    to_strides, source_strides = squeezed(shape, to[1]), squeezed(shape, source[1])
    shape = squeezed(shape)
    runs = [i for i in range(len(shape)) if to_strides[i] == 1 == source_strides[i]]

    def piece(at: Sequence[Index], lanes: int) -> None:
        target = code.offset(to[0], flat(at, to_strides), dtype)
        value = code.load(code.offset(source[0], flat(at, source_strides), dtype), dtype, lanes)
        code.store(target, value + code.load(target, dtype, lanes) if add else value)

    if not runs and math.prod(shape) <= 4:  # a loop would cost more than the copying
        for at in np.ndindex(shape):
            piece(at, 1)
        return
    if not runs:
        code.nest(shape, lambda at: piece(at, 1))
        return
    axis = runs[0]

    def one_run(at: list[Index]) -> None:
        def starting(start: Index) -> list[Index]:
            return [*at[:axis], start, *at[axis + 1 :]]

        # In the largest pieces that fit, then in halves of that, down to single entries.
        done, lanes = 0, 4 * code.lanes
        if count := shape[axis] // lanes:
            code.loop(0, count, lambda i: piece(starting(i * lanes), lanes))
            done = count * lanes
        while done < shape[axis]:
            lanes //= 2
            if done + lanes <= shape[axis]:
                piece(starting(done), lanes)
                done += lanes

    code.nest([1 if i == axis else size for i, size in enumerate(shape)], one_run)


def write_input(code: KernelCode, op: Op) -> None:
    """Gather this step's rows from the user's array."""
    shape = op.params["full"]
    batch, row_shape = op.view(shape), shape[1:]

    def one_row(i: Index) -> None:
        to = code.address(batch, [i]), batch.strides[1:]
        move(code, row_shape, op.dtype, to, (code.example(op, i), dense_strides(row_shape)))
        code.prefetch(code.example(op, i + shape[0]))  # it arrives while this step computes

    code.outermost(shape[0], one_row)


def write_output(code: KernelCode, op: Op, inputs: int) -> None:
    (view,) = op.operands
    results = code.pointer(inputs + op.params["position"])
    to = (
        code.offset(results, code.step * math.prod(view.shape), op.dtype),
        dense_strides(view.shape),
    )
    move(code, view.shape, op.dtype, to, (code.address(view), view.strides))


def write_copy(code: KernelCode, op: Op) -> None:
    if op.params["clear"]:
        _clear(code, op)
    for source, target in zip(op.operands, op.params["targets"], strict=True):
        turned = target.is_whole and 1 in source.strides and source.strides.index(1) != op.axis
        if turned and len(op.operands) == 1 and math.prod(op.shape) > WORTH_SHUFFLING:
            _transpose(code, target, source)
        else:
            to = code.address(target), target.strides
            move(code, source.shape, op.dtype, to, (code.address(source), source.strides))


def _clear(code: KernelCode, op: Op) -> None:
    arguments = [f"ptr {code.address(op.view())}", "i8 0", f"i64 {op.nbytes}", "i1 false"]
    code.lines.append(code.declared("void", "llvm.memset.p0.i64", arguments))


def _transpose(code: KernelCode, target: View, source: View) -> None:
    """Turn square blocks in registers. Interleaving the two halves log₂(lanes) times does it."""
    lanes, dtype, shape = code.lanes, target.op.dtype, target.shape
    read_along, written_along = source.strides.index(1), target.strides.index(1)
    blocked = (read_along, written_along)
    half = lanes // 2
    zips = [[start + i // 2 + i % 2 * lanes for i in range(lanes)] for start in (0, half)]

    def one_block(turns: list[Index]) -> None:
        corner = [turn * lanes if axis in blocked else turn for axis, turn in enumerate(turns)]

        def line(axis: int, step: int) -> list[Index]:
            # Past the edge, the last line stands in for those that are not there.
            index = code.index(corner[axis] + step)
            index = index.at_most(shape[axis] - 1) if shape[axis] % lanes else index
            return [*corner[:axis], index, *corner[axis + 1 :]]

        vectors = [
            code.load(code.address(source, line(written_along, i)), dtype, lanes)
            for i in range(lanes)
        ]
        for _ in range(lanes.bit_length() - 1):
            vectors = [
                vectors[i].shuffle(picks, vectors[i + half]) for i in range(half) for picks in zips
            ]
        for i in reversed(range(min(lanes, shape[read_along]))):  # so the true last line wins
            code.store(code.address(target, line(read_along, i)), vectors[i])

    counts = [parts(n, lanes) if i in blocked else n for i, n in enumerate(shape)]
    code.nest(counts, one_block, outermost=True)


def write_indexing(code: KernelCode, op: Op) -> None:
    """`picked = table[i, j]` for a take, and `table[i, j] += picked` for a scatter."""
    given, *indices = op.operands
    own, scatters = op.view(op.params["full"]), op.kind == "scatter"
    table, picked = (own, given) if scatters else (given, own)
    row_shape = table.shape[len(indices) :]
    picks = picked.shape[: len(picked.shape) - len(row_shape)]
    if scatters:
        _clear(code, op)

    def checked(view: View, at: list[Index], size: int) -> Value:
        index = code.load(code.address(view.broadcast(picks), at), view.op.dtype).cast(INT64)
        index = (index < 0).select(index + size, index)
        inside = (index >= 0) & (index < size)
        with code.when(~inside):
            code.store(code.slot("fault"), code.constant(1))
        return inside.select(index, 0)

    def one_row(at: list[Index]) -> None:
        row = [checked(view, at, size) for view, size in zip(indices, table.shape, strict=False)]
        in_table = code.address(table, row), table.strides[len(indices) :]
        in_picked = code.address(picked, at), picked.strides[len(picks) :]
        to, source = (in_table, in_picked) if scatters else (in_picked, in_table)
        move(code, row_shape, op.dtype, to, source, add=scatters)

    code.nest(picks, one_row)
