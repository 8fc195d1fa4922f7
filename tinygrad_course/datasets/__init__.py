"""The course's data sets. None needs a network connection."""

from tinygrad_course.datasets.handwriting import digits
from tinygrad_course.datasets.roasting import coffee

__all__ = ["coffee", "digits"]
