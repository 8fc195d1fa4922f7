"""The processor to compile for, and the call of LLVM itself."""

from __future__ import annotations

import ctypes
import functools
import os
import weakref
from typing import Any, NamedTuple

import llvmlite.binding as llvm

# Set it to 256 or 128 to use narrower vectors than the processor has, as an older one would.
WIDTH_VARIABLE = "TINYGRAD_COURSE_VECTOR_BITS"
_X86_LEVELS = {256: "x86-64-v3", 128: "x86-64-v2"}


class Target(NamedTuple):
    triple: str
    cpu: str
    features: str
    vector_bytes: int
    registers: int

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")


def host() -> Target:
    return _host(int(os.environ.get(WIDTH_VARIABLE) or 512))


@functools.cache
def _host(most_bits: int) -> Target:
    if most_bits not in (128, 256, 512):
        raise ValueError(f"{WIDTH_VARIABLE} is {most_bits}, but it must be 128, 256 or 512.")
    features = llvm.get_host_cpu_features()
    target = Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), features.flatten(), 16, 32)
    if not target.is_x86:
        return target
    bits = 512 if features.get("avx512vl") else 256 if features.get("avx2") else 128
    if bits > most_bits:
        target, bits = target._replace(cpu=_X86_LEVELS[most_bits], features=""), most_bits
    return target._replace(vector_bytes=bits // 8, registers=32 if bits == 512 else 16)


def prepare(text: str, target: Target) -> tuple[Any, Any]:
    """LLVM's module for the text, and its code generator for the target."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    # A context of its own, so that its types and constants are freed with it.
    module = llvm.parse_assembly(text, llvm.create_context())
    module.triple = target.triple
    # The text is vectorised and tiled already, so no optimisation pipeline is run.
    generator = llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.cpu, features=target.features, opt=1, jit=True
    )
    return module, generator


class Library:
    """Machine code, which lives as long as this object does."""

    def __init__(self, text: str, target: Target) -> None:
        module, generator = prepare(text, target)
        engine = llvm.create_mcjit_compiler(module, generator)
        # Were these attributes, the collector of cycles could free them in an order that crashes.
        weakref.finalize(self, _free, engine, module).atexit = False
        engine.finalize_object()
        address = engine.get_function_address
        # ctypes lets go of Python's lock during a call, so threads really do run side by side.
        frame, count = ctypes.c_void_p, ctypes.c_int64
        self.run = ctypes.CFUNCTYPE(None, frame, count, count)(address("run"))
        self.is_finite = ctypes.CFUNCTYPE(count, frame, count)(address("is_finite"))
        self._follow = ctypes.CFUNCTYPE(None, frame)(address("follow"))

    def follow(self, frame: int) -> None:
        self._follow(frame)


def _free(engine: Any, module: Any) -> None:
    """The module keeps LLVM's context alive, and the engine needs that to the last."""
    engine.close()
