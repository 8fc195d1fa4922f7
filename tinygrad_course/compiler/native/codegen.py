"""Write a whole program as one LLVM module.

run(frame, first, stop):            # called from Python
    for step in range(first, stop):
        kernels0(frame, step)       # small kernels, a few to a function
        share(frame, kernel1, step) # a large one, on all the cores
        ...
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from tinygrad_course.compiler.native import copies, dots, loops, products, team
from tinygrad_course.compiler.native.allocate import allocate
from tinygrad_course.compiler.native.frame import KernelCode
from tinygrad_course.compiler.native.fuse import Kernel, fuse
from tinygrad_course.compiler.native.in_place import read_in_place
from tinygrad_course.compiler.native.ir import BOOL, INT64, Index, Value
from tinygrad_course.compiler.native.layout import LINE, Op
from tinygrad_course.compiler.native.lower import Lowered
from tinygrad_course.compiler.native.memory import StateLayout, line_up
from tinygrad_course.compiler.native.target import Target
from tinygrad_course.compiler.program import Program

WORTH_SHARING = 12_000  # cycles; handing a kernel to another core takes about a tenth of that
KERNELS_PER_FUNCTION = 16  # LLVM's time grows faster than a function's length
FLUSH_SUBNORMALS = 0x8040  # x86's two flags: without them a decayed average slows every step


class Module(NamedTuple):
    text: str
    scratch_bytes: int
    constant_bytes: int
    constants: list[Op]  # where each of the program's constants goes
    tables: list[tuple[Op, Any]]
    cycles: int  # an estimate, for one step
    shared_cycles: int  # the part of them that several cores can share


def write_module(program: Program, layout: StateLayout, target: Target) -> Module:
    lowered = Lowered(program, layout.ops, layout.lanes)
    constant_bytes = line_up([*lowered.constants, *(op for op, _ in lowered.tables)], "constants")
    kernels = fuse(read_in_place(lowered.ops, layout.lanes))
    scratch_bytes = allocate(kernels, lowered.updates, layout.lanes)
    writer = _Writer(program, layout, target)
    costs = [cycles(kernel, layout.lanes) for kernel in kernels]
    # Steps that change no state do not depend on each other, so threads can take whole steps.
    shared = [bool(program.updates) and cost > WORTH_SHARING for cost in costs]
    text = writer.module(kernels, shared)
    shared_cycles = sum(cost for cost, yes in zip(costs, shared, strict=True) if yes)
    return Module(
        text,
        scratch_bytes,
        constant_bytes,
        lowered.constants,
        lowered.tables,
        sum(costs),
        shared_cycles if program.updates else sum(costs),
    )


def cycles(kernel: Kernel, lanes: int) -> int:
    """Roughly how long a kernel takes."""
    total = 0.0
    for op in kernel:
        vectors = math.prod(op.space) / lanes
        if op.kind in ("product", "dots"):
            total += vectors * op.operands[0].shape[1] / 2
        else:
            total += vectors * (12 if op.name in loops.LONG_CHAINS else 1 if op.name else 4)
    return int(total) + 20


class _Writer:
    def __init__(self, program: Program, layout: StateLayout, target: Target) -> None:
        self.program, self.layout, self.target = program, layout, target
        self.declarations: set[str] = set()

    def _function(self, name: str, header: str = "") -> KernelCode:
        return KernelCode(name, self.declarations, self.layout.lanes, header)

    def module(self, kernels: list[Kernel], shared: list[bool]) -> str:
        functions: list[KernelCode] = []
        held = 0
        for kernel, is_shared in zip(kernels, shared, strict=True):
            if (
                not functions
                or is_shared
                or functions[-1].is_shared
                or held == KERNELS_PER_FUNCTION
            ):
                functions.append(self._function(f"kernels{len(functions)}"))
                functions[-1].is_shared, held = is_shared, 0
            self._kernel(functions[-1], kernel)
            held += 1
        texts = [code.text() for code in functions] + [self._steps(functions), self._run()]
        if self.program.updates:
            texts.append(self._is_finite())
        if any(shared) or not self.program.updates:
            texts += [team.write_share(self.declarations), self._follow()]
        return "\n\n".join([*sorted(self.declarations), *texts])

    def _kernel(self, code: KernelCode, kernel: Kernel) -> None:
        op = next((op for op in kernel if op.kind != "map"), kernel[0])
        per_vector = max(1, code.lanes * op.dtype.itemsize // self.target.vector_bytes)
        registers = self.target.registers // per_vector
        match op.kind:
            case "map":
                loops.write_map(code, kernel)
            case "reduce":
                loops.write_reduction(code, kernel)
            case "product":
                products.write_product(code, kernel, registers)
            case "dots":
                dots.write_dots(code, op, registers)
            case "input":
                copies.write_input(code, op)
            case "output":
                copies.write_output(code, op, len(self.program.inputs))
            case "copy":
                copies.write_copy(code, op)
            case _:
                copies.write_indexing(code, op)

    def _steps(self, functions: list[KernelCode]) -> str:
        code = self._function("steps")
        code.is_shared = True

        def one_step(step: Index) -> None:
            for i, function in enumerate(functions):
                if function.units > 1 and function.is_shared:
                    call = f"@share(ptr %frame, ptr @kernels{i}, {step}, i64 {function.units})"
                else:
                    call = f"@kernels{i}(ptr %frame, {step}, i64 0, i64 1)"
                code.lines.append(f"call void {call}")

        code.outermost(0, one_step)
        return code.text()

    def _run(self) -> str:
        code = self._function("run", "void @run(ptr %frame, i64 %from, i64 %to)")
        with self._flushing_subnormals(code):
            if self.program.updates:
                code.lines.append("call void @steps(ptr %frame, i64 0, i64 %from, i64 %to)")
            else:  # these always start from 0
                code.lines.append("call void @share(ptr %frame, ptr @steps, i64 0, i64 %to)")
        return code.text()

    def _is_finite(self) -> str:
        """Whether the states are, and the first output of each step so far."""
        code = self._function("is_finite", "i64 @is_finite(ptr %frame, i64 %count)")
        finite = code.constant(True, BOOL)
        for dtype, start, stop in self.layout.changing_floats:
            pointer = code.offset(code.pointer("state"), start // dtype.itemsize, dtype)
            finite = finite & _all_finite(
                code, pointer, dtype, (stop - start) // LINE, LINE // dtype.itemsize
            )
        if self.program.outputs and self.program.outputs[0].dtype.kind == "f":
            first = self.program.outputs[0]
            count = Value(code, "%count", INT64) * first.size
            finite = finite & _all_finite(
                code, code.pointer(len(self.program.inputs)), first.dtype, count, 1
            )
        return code.text(str(finite.cast(INT64)))

    def _follow(self) -> str:
        code = self._function("follow", "void @follow(ptr %frame)")
        with self._flushing_subnormals(code):
            team.write_following(code)
        return code.text()

    @contextmanager
    def _flushing_subnormals(self, code: KernelCode) -> Iterator[None]:
        if not self.target.is_x86:  # elsewhere they cost nothing
            yield
            return
        int32 = np.dtype(np.int32)
        flags = code.stack(int32, 1)

        def set_flags(value: Value) -> None:
            code.store(flags, value)
            code.lines.append(code.declared("void", "llvm.x86.sse.ldmxcsr", [f"ptr {flags}"]))

        code.lines.append(code.declared("void", "llvm.x86.sse.stmxcsr", [f"ptr {flags}"]))
        before = code.load(flags, int32)
        set_flags(before | FLUSH_SUBNORMALS)
        yield
        set_flags(before)


def _all_finite(
    code: KernelCode, pointer: str, dtype: np.dtype[Any], count: Index, lanes: int
) -> Value:
    """Whether `count` vectors hold no NaN or infinity: x − x has no bit set only for the others."""
    integers = np.dtype(f"i{dtype.itemsize}")

    def add(i: Index, bits: Value) -> list[Value]:
        x = code.load(code.offset(pointer, i * lanes, dtype), dtype, lanes)
        return [bits | (x - x).bits_as(integers)]

    (bits,) = code.loop(0, count, add, [code.constant(0, integers, lanes)])
    return loops.across_lanes(bits, operator.or_).equals(0)
