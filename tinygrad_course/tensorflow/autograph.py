"""`tf.autograph`. Python is always run as it is written, so nothing is converted or logged."""

from typing import TYPE_CHECKING

from tinygrad_course.keras.unsupported import refusing_other_names


def set_verbosity(level: int, alsologtostdout: bool = False) -> None:
    """Say how much to log about converted functions. There are none, so any level logs nothing."""


if not TYPE_CHECKING:
    __getattr__ = refusing_other_names(__name__)
