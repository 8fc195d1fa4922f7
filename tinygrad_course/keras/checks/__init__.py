"""The gate that all data passes on its way into a model, and the checks made before training.

`arrays` and `tables` turn anything into finite numbers, `inputs` fits those to the model, and
`examples` adds the targets and their weights. Which labels suit which loss is the loss's own
knowledge: see `losses.labels`.
"""

from tinygrad_course.keras.checks.arrays import read_array
from tinygrad_course.keras.checks.examples import Examples, read_examples
from tinygrad_course.keras.checks.inputs import read_inputs
from tinygrad_course.keras.checks.memory import check_memory
from tinygrad_course.keras.checks.tables import column_names
from tinygrad_course.keras.checks.training import check_ready_to_train, divergence_error
from tinygrad_course.keras.checks.validation import split_validation

__all__ = [
    "Examples",
    "check_memory",
    "check_ready_to_train",
    "column_names",
    "divergence_error",
    "read_array",
    "read_examples",
    "read_inputs",
    "split_validation",
]
