"""Writes a formula as NumPy code or as text for people, with no needless brackets."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from tinygrad_course.course.numbers import number

if TYPE_CHECKING:
    from tinygrad_course.course.formulas.expression import Formula

# How tightly a piece holds together. It needs brackets beside an operator that binds more tightly.
TEST, SUM, PRODUCT, SIGN, POWER, ATOM = range(6)
Piece = tuple[str, int]

HELPERS = {
    "relu": "def relu(z):\n    return np.maximum(z, 0)",
    "sigmoid": "def sigmoid(z):\n    return np.exp(-np.logaddexp(0, -z))  # 1 / (1 + exp(-z))",
    "softplus": "def softplus(z):\n    return np.logaddexp(0, z)  # log(1 + exp(z))",
    "softmax": "def softmax(z, axis=-1):\n"
    "    e = np.exp(z - z.max(axis, keepdims=True))\n"
    "    return e / e.sum(axis, keepdims=True)",
    "log_softmax": "def log_softmax(z, axis=-1):\n"
    "    return z - np.logaddexp.reduce(z, axis, keepdims=True)",
    "logsumexp": "def logsumexp(z, axis=None, keepdims=False):\n"
    "    return np.logaddexp.reduce(z, axis, keepdims=keepdims)",
    "unslice": "def place(part, key, shape):\n"
    "    whole = np.zeros(shape)\n"
    "    np.add.at(whole, key, part)\n"
    "    return whole",
}
HELPERS["scatter"] = HELPERS["unslice"]

_OPERATORS = {
    "add": ("+", SUM),
    "subtract": ("-", SUM),
    "multiply": ("*", PRODUCT),
    "divide": ("/", PRODUCT),
    "floor_divide": ("//", PRODUCT),
    "mod": ("%", PRODUCT),
    "matmul": ("@", PRODUCT),
    "bitwise_and": ("&", TEST),
    "bitwise_or": ("|", TEST),
}
# Each test as it is, with its sides swapped, negated, and both.
_TESTS = {
    "greater": (">", "<", "<=", ">="),
    "greater_equal": (">=", "<=", "<", ">"),
    "equal": ("==", "==", "!=", "!="),
}


def _key(key: Any) -> str:
    """An index as it is typed between square brackets."""
    if isinstance(key, tuple):
        return ", ".join(map(_key, key)) or "()"
    if isinstance(key, slice):
        ends = [key.start, key.stop] + [key.step] * (key.step is not None)
        return ":".join("" if end is None else str(end) for end in ends)
    return "..." if key is Ellipsis else str(key)


def _settings(f: Formula) -> list[str]:
    """The `axis` and `keepdims` of an operation, where they are not the defaults."""
    axes, ndim = f.params.get("axis"), len(f.args[0].shape)
    if axes is None:
        return []
    axes = (axes,) if isinstance(axes, int) else axes
    defaults = {"softmax": (ndim - 1,), "log_softmax": (ndim - 1,), "concatenate": (0,)}
    default = defaults.get(f.op, tuple(range(ndim)))
    axis = [f"axis={axes[0] if len(axes) == 1 else axes}"] * (axes != default)
    return axis + ["keepdims=True"] * bool(f.params.get("keepdims"))


def _only(op: str, f: Formula) -> bool:
    """Whether a row of operations is all of one kind, unlike a // b * c."""
    return f.op == op and (f.args[0].op not in _OPERATORS or _only(op, f.args[0]))


class Code:
    """Python. The other ways of writing change only what they write differently."""

    signs: ClassVar[dict[str, str]] = {}

    def write(self, f: Formula, at_least: int = TEST) -> str:
        words, binding = self.piece(f)
        return words if binding >= at_least else self.bracket(words)

    def piece(self, f: Formula) -> Piece:
        match f.op, f.args:
            case "symbol", _:
                return self.symbol(f)
            case "number", _:
                return self.number(f.params["value"])
            case "ones", _:
                return self.call("ones", str(f.shape))
            case "negative", [x]:
                return self.sign("-") + self.write(x, POWER), SIGN
            case "invert", [x] if x.op in _TESTS:
                return self.test(x, negated=True)
            case "invert", [x]:
                return self.sign("~") + self.write(x, ATOM), SIGN
            case "power", [x, exponent]:
                return self.power(x, self.piece(exponent))
            case "square", [x]:
                return self.power(x, self.number(2))
            case op, _ if op in _TESTS:
                return self.test(f, negated=False)
            case op, [a, b] if op in _OPERATORS:
                return self.operator(op, a, b)
            case "sum" | "mean" | "max" | "min", [x]:
                return self.reduction(f.op, x, _settings(f))
            case "cast", [x]:
                return self.cast(x)
            case "transpose", [x] if f.params["axes"] == tuple(range(len(f.shape)))[::-1]:
                return self.transposed(x)
            case "transpose", [x]:
                return self.method(x, "transpose", *map(str, f.params["axes"]))
            case "reshape", [x] if f.shape in ((*x.shape, 1), (1, *x.shape)) and len(f.shape) == 2:
                return self.indexed(x, ":, None" if f.shape[1] == 1 else "None, :")
            case "reshape", [x]:
                return self.method(x, "reshape", *map(str, f.shape or [()]))
            case "broadcast", [x]:
                return self.call("broadcast_to", self.write(x), str(f.shape))
            case "slice", [x]:
                return self.indexed(x, _key(f.params["key"]))
            case "take", [x, *indices]:
                return self.indexed(x, ", ".join(map(self.write, indices)))
            case "unslice", [x]:
                return self.placed(x, _key(f.params["key"]), f)
            case "scatter", [x, *indices]:
                return self.placed(x, ", ".join(map(self.write, indices)), f)
            case "concatenate", parts:
                return self.call(f.op, f"[{', '.join(map(self.write, parts))}]", *_settings(f))
        return self.call(f.op, *map(self.write, f.args), *(_settings(f) if f.args else []))

    def sign(self, sign: str) -> str:
        return self.signs.get(sign, sign)

    def bracket(self, words: str) -> str:
        return f"({words})"

    def symbol(self, f: Formula) -> Piece:
        return f.params["name"], ATOM

    def number(self, value: float) -> Piece:
        words = repr(float(value)).removesuffix(".0")
        return re.sub("inf|nan", r"np.\g<0>", words), SIGN if value < 0 else ATOM

    def call(self, name: str, *arguments: str) -> Piece:
        module = "" if name in HELPERS or name.startswith("np.") else "np."
        return f"{module}{name}({', '.join(arguments)})", ATOM

    def method(self, x: Formula, name: str, *arguments: str) -> Piece:
        return f"{self.write(x, ATOM)}.{name}({', '.join(arguments)})", ATOM

    def reduction(self, name: str, x: Formula, settings: list[str]) -> Piece:
        return self.method(x, name, *settings)

    def cast(self, x: Formula) -> Piece:
        return self.method(x, "astype", "float")

    def transposed(self, x: Formula) -> Piece:
        return f"{self.write(x, ATOM)}.T", ATOM

    def indexed(self, x: Formula, key: str) -> Piece:
        return f"{self.write(x, ATOM)}[{key}]", ATOM

    def placed(self, x: Formula, key: str, whole: Formula) -> Piece:
        return f"place({self.write(x)}, np.s_[{key}], {whole.shape})", ATOM

    def power(self, x: Formula, exponent: Piece) -> Piece:
        words, binding = exponent
        words = words if binding >= SIGN else self.bracket(words)
        return f"{self.write(x, ATOM)} ** {words}", POWER

    def test(self, f: Formula, negated: bool) -> Piece:
        a, b = f.args
        swapped = a.op == "number" and b.op != "number"  # z < 0 is recorded as 0 > z
        a, b = (b, a) if swapped else (a, b)
        sign = self.sign(_TESTS[f.op][2 * negated + swapped])
        return f"{self.write(a, SUM)} {sign} {self.write(b, SUM)}", TEST

    def operands(self, op: str, a: Formula, b: Formula) -> tuple[str, str]:
        binding = _OPERATORS[op][1]
        mixed = "matmul" in (op, a.op) and op not in (a.op, "divide") and binding == PRODUCT
        left = self.write(a, SIGN if mixed else max(binding, SUM))  # a * b @ c misleads
        regroups = op == b.op and op in ("add", "multiply")  # a · (b · c) is a · b · c
        right = self.write(b, binding if regroups and _only(op, b) else binding + 1)
        return left, self.bracket(right) if right.startswith(self.sign("-")) else right

    def operator(self, op: str, a: Formula, b: Formula) -> Piece:
        sign, binding = _OPERATORS[op]
        left, right = self.operands(op, a, b)
        return f"{left} {self.sign(sign)} {right}", binding


class Text(Code):
    """NumPy's spelling for what is done to arrays, and a blackboard's for the rest."""

    signs: ClassVar[dict[str, str]] = {"-": "−", ">=": "≥", "<=": "≤", "!=": "≠"}

    def symbol(self, f: Formula) -> Piece:
        name = f.params["name"]
        return name, ATOM if re.fullmatch(r"[\w\[\]′]+", name) else POWER

    def number(self, value: float) -> Piece:
        return number(value), SIGN if value < 0 else ATOM

    def call(self, name: str, *arguments: str) -> Piece:
        if name == "abs":
            return f"|{arguments[0]}|", ATOM
        if name == "ones":
            return name + arguments[0].replace(",)", ")"), ATOM
        return f"{name}({', '.join(arguments)})", ATOM

    def reduction(self, name: str, x: Formula, settings: list[str]) -> Piece:
        settings = [setting for setting in settings if setting != "keepdims=True"]
        if settings and self.piece(x)[1] == ATOM:
            return self.method(x, name, *settings)
        return self.call(name, self.write(x), *settings)

    def cast(self, x: Formula) -> Piece:
        return self.piece(x)

    def placed(self, x: Formula, key: str, whole: Formula) -> Piece:
        # The range 2:3 holds one place, and that is how it was most likely asked for.
        key = re.sub(
            r"\b(\d+):(\d+)\b", lambda m: m[1] if int(m[2]) - int(m[1]) == 1 else m[0], key
        )
        if x.op == "reshape" or (
            x.op == "multiply" and set(x.shape) == {1} and not x.args[0].shape
        ):
            x = x.args[0]  # only the shape is lost, and the key tells that
        key = re.sub(r"(, :)+$", "", key)
        return f"{self.write(x, PRODUCT)} at [{key}]", SUM

    def power(self, x: Formula, exponent: Piece) -> Piece:
        words, binding = exponent
        if words in ("2", "3"):  # the superscripts that every font has
            return self.write(x, ATOM) + "²³"[int(words) - 2], POWER
        return f"{self.write(x, ATOM)}^{words if binding == ATOM else self.bracket(words)}", POWER

    def operator(self, op: str, a: Formula, b: Formula) -> Piece:
        if op != "multiply" or (a.shape and b.shape):
            return super().operator(op, a, b)
        left, right = self.operands(op, a, b)
        if a.op == "number" and left in ("0.5", "−0.5"):
            return f"{left.replace('0.5', '½')} {right}", PRODUCT
        if re.fullmatch(r"−?([2-9]|\d\d) [a-z][²³]?", f"{left} {right}") and a.op == "number":
            return left + right, PRODUCT
        return f"{left} · {right}", PRODUCT


class Worked(Text):
    """With the numbers put in."""

    signs: ClassVar[dict[str, str]] = {**Text.signs, "*": "×"}

    def symbol(self, f: Formula) -> Piece:
        known = f.value is not None and np.size(f.value) == 1
        return self.number(np.asarray(f.value).item()) if known else super().symbol(f)

    def operator(self, op: str, a: Formula, b: Formula) -> Piece:
        return Code.operator(self, op, a, b)
