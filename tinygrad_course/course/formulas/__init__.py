"""Formulas for a graph and for its derivatives, as a teacher would write them.

Nothing here knows any derivative. The rules in `autodiff.primitives` are run on symbols in place of
arrays (`deriving`), tidied as they go (`algebra`), and written as text or NumPy (`writing`).

>>> import tinygrad_course as tg
>>> z = tg.Tensor([0.5, -1.0], requires_grad=True)
>>> a = tg.tanh(z)
>>> slope = derivative(a, z, {z: "Z", a: "A"})
>>> slope.text, slope.code
('1 − A²', '1 - A ** 2')
"""

from tinygrad_course.course.formulas.deriving import Reader, derivative, formula, origin_of
from tinygrad_course.course.formulas.entries import entry
from tinygrad_course.course.formulas.expression import Formula, TooLong, symbol

__all__ = ["Formula", "Reader", "TooLong", "derivative", "entry", "formula", "origin_of", "symbol"]
