"""Numbers as a person writes them."""

from __future__ import annotations

import math


def number(value: float, digits: int = 4) -> str:
    """A number to a few significant digits, with a real minus sign. Only zero is written as 0.

    >>> [number(x) for x in (-0.5, 1 / 3, 12345.0, 2.5e-7, -0.0, float("nan"))]
    ['−0.5', '0.3333', '12345', '2.5e−7', '0', 'NaN']
    """
    value = float(value)
    if math.isnan(value):
        return "NaN"
    if math.isinf(value):
        words = "∞"
    elif value == 0:
        words = "0"
    elif 10 ** (digits - 1) <= abs(value) < 999_999:
        words = f"{abs(value):.0f}"
    elif 1e-3 <= abs(value) < 999_999:
        words = f"{float(f'{abs(value):.{digits}g}'):.{digits + 1}g}"
    else:
        mantissa, exponent = f"{abs(value):.{digits - 1}e}".split("e")
        words = f"{float(mantissa):.{digits}g}e{int(exponent)}"
    return ("-" * (value < 0) + words).replace("-", "−")


def factor(value: float, digits: int = 4) -> str:
    """A number to stand after an operator: in brackets if it is negative, as in 3 × (−2)."""
    return f"({number(value, digits)})" if value < 0 else number(value, digits)
