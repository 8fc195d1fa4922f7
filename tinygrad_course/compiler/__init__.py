"""Run a function of Tensors over many batches, quickly.

`tracing` turns one call into a flat `program`, which `simplify` tidies as it grows. A back end
runs it: `numpy_backend` as generated Python, or `native` as machine code. `stepper` chooses, and
falls back on plain eager calls whenever a trace would freeze something that can change.
"""

from tinygrad_course.compiler.backend import Rows, Unsupported
from tinygrad_course.compiler.passes import Passes
from tinygrad_course.compiler.program import Program
from tinygrad_course.compiler.stepper import NotFinite, Stepper
from tinygrad_course.compiler.tracing import Trace
from tinygrad_course.compiler.user_code import Fingerprint

__all__ = [
    "Fingerprint",
    "NotFinite",
    "Passes",
    "Program",
    "Rows",
    "Stepper",
    "Trace",
    "Unsupported",
]
