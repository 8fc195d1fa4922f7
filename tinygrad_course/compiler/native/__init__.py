"""Machine code for a program, made by LLVM and specialised to the program's shapes.

The passes, in order: `screen` lets a prediction check its data; `lower` gives each value a
`layout`; `in_place` spares the batch a copy; `fuse` gathers operations into kernels; `allocate`
finds them memory; `codegen` writes each kernel as `loops`, `products`, `dots` or `copies`. `target`
compiles the text, and `machine` runs the result: on several cores through `team`, or over many
short epochs through `relay`.
"""

from tinygrad_course.compiler.native.machine import NativeMachine
from tinygrad_course.compiler.native.memory import NativeMemory
from tinygrad_course.compiler.native.relay import Relay

__all__ = ["NativeMachine", "NativeMemory", "Relay"]
