"""Eager calls, generated NumPy and machine code give the same numbers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tinygrad_course as tg
from tests.compiler.programs import RandomStep, assert_agree
from tinygrad_course.autodiff import PRIMITIVES
from tinygrad_course.compiler import Trace
from tinygrad_course.compiler.hoist import hoist

steps = {
    "seed": st.integers(0, 2**32),
    "dtype": st.sampled_from([np.float32, np.float64]),
    "learns": st.booleans(),
}


def program_of(step):
    return Trace(step, [tg.Tensor(array[: step.batch]) for array in step.data]).program


@settings(max_examples=150)
@given(**steps)
def test_generated_numpy_agrees(seed, dtype, learns):
    assert_agree(seed, dtype, learns, ["numpy"])


@pytest.mark.parametrize("bits", [512, 256, 128])
@given(**steps)
def test_machine_code_agrees_at_each_vector_width(bits, seed, dtype, learns):
    pytest.importorskip("llvmlite")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TINYGRAD_COURSE_VECTOR_BITS", str(bits))
        assert_agree(seed, dtype, learns, ["native"])


@settings(max_examples=12)
@given(steps["seed"], steps["learns"])
def test_machine_code_agrees_when_large_enough_for_threads(seed, learns):
    pytest.importorskip("llvmlite")
    # In float64, since descent on some of these magnifies float32's rounding at each step.
    assert_agree(seed, np.float64, learns, ["native"], sizes=[3, 40, 65, 130, 257])


def test_the_random_programs_use_every_primitive():
    used = {
        node.op for seed in range(300) for node in program_of(RandomStep(seed, "f4", True)).nodes
    }
    taken_apart = {name for name, primitive in PRIMITIVES.items() if primitive.kind == "composed"}
    assert set(PRIMITIVES) - used - taken_apart == {"identity", "square"}  # simplified away


@pytest.mark.parametrize("seed", range(12))
def test_it_compiles_for_64_bit_arm(seed):
    pytest.importorskip("llvmlite")
    from tinygrad_course.compiler.native.codegen import write_module
    from tinygrad_course.compiler.native.memory import StateLayout
    from tinygrad_course.compiler.native.target import Target, prepare

    apple = Target("arm64-apple-darwin", "apple-m1", "", vector_bytes=16, registers=32)
    program = program_of(RandomStep(seed, ["f4", "f8"][seed % 2], learns=seed % 3 > 0))
    module, generator = prepare(
        write_module(program, StateLayout(program, apple), apple).text, apple
    )
    module.verify()
    assembly = generator.emit_assembly(module)
    assert "_run:" in assembly
    assert ".4s" in assembly or ".2d" in assembly  # NEON's vectors


def test_labels_and_losses_are_worked_on_outside_the_loop():
    w = tg.Variable([1.0, 2.0])

    def step(x, y):
        errors = x * w - tg.log(y)
        w.assign_sub(0.1 * errors)
        return [tg.abs(errors).sum()]

    program = Trace(step, [tg.Tensor([1.0, 2.0]), tg.Tensor([3.0, 4.0])]).program
    before, loop, after = ({x.op for x in part.nodes if x.inputs} for part in hoist(program))
    assert (before, loop, after) == ({"log"}, {"multiply", "subtract"}, {"abs", "sum"})
