"""Write LLVM's text form with Python's operators: `a * b + 1` appends two instructions."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np

BOOL, INT64 = np.dtype(bool), np.dtype(np.int64)
Operand: TypeAlias = "Value | float"
Index: TypeAlias = "Value | int"

# The instruction for floats, for signed integers and for unsigned ones.
_INSTRUCTIONS = {
    "+": ("fadd", "add", "add"),
    "-": ("fsub", "sub", "sub"),
    "*": ("fmul", "mul", "mul"),
    "/": ("fdiv", "sdiv", "udiv"),
    "%": ("frem", "srem", "urem"),
    "&": ("", "and", "and"),
    "|": ("", "or", "or"),
    "^": ("", "xor", "xor"),
    "<<": ("", "shl", "shl"),
    ">>": ("", "ashr", "lshr"),
    ">": ("fcmp ogt", "icmp sgt", "icmp ugt"),
    ">=": ("fcmp oge", "icmp sge", "icmp uge"),
    "==": ("fcmp oeq", "icmp eq", "icmp eq"),
    "!=": ("fcmp une", "icmp ne", "icmp ne"),
}


def type_of(dtype: np.dtype[Any], lanes: int = 1) -> str:
    if dtype.kind == "f":
        scalar = "float" if dtype.itemsize == 4 else "double"
    else:
        scalar = "i1" if dtype.kind == "b" else f"i{8 * dtype.itemsize}"
    return scalar if lanes == 1 else f"<{lanes} x {scalar}>"


def _operator(symbol: str, swapped: bool = False) -> Callable[[Value, Operand], Value]:
    def apply(self: Value, other: Operand) -> Value:
        if self.dtype.kind != "f" and isinstance(other, int) and (symbol, other) in _NO_CHANGE:
            return self
        a, b = (self.like(other), self) if swapped else (self, self.like(other))
        instruction = _INSTRUCTIONS[symbol]["fi".find(self.dtype.kind)]
        dtype = BOOL if "cmp" in instruction else self.dtype
        return self.code.value(f"{instruction} {a}, {b.name}", dtype, self.lanes)

    return apply


_NO_CHANGE = {("+", 0), ("*", 1), ("/", 1)}


class Value:
    """A number, or a vector of them, in the function being written."""

    __slots__ = ("code", "dtype", "lanes", "name", "type")

    def __init__(self, code: Code, name: str, dtype: np.dtype[Any], lanes: int = 1) -> None:
        self.code, self.name, self.dtype, self.lanes = code, name, dtype, lanes
        self.type = type_of(dtype, lanes)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    __add__, __radd__ = _operator("+"), _operator("+", swapped=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", swapped=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", swapped=True)
    __truediv__, __floordiv__, __mod__ = _operator("/"), _operator("/"), _operator("%")
    __and__, __or__, __xor__ = _operator("&"), _operator("|"), _operator("^")
    __lshift__, __rshift__ = _operator("<<"), _operator(">>")
    __gt__, __lt__ = _operator(">"), _operator(">", swapped=True)
    __ge__, __le__ = _operator(">="), _operator(">=", swapped=True)
    equals, differs = _operator("=="), _operator("!=")

    def __neg__(self) -> Value:
        return self.unary("fneg") if self.dtype.kind == "f" else 0 - self

    def __invert__(self) -> Value:
        return self ^ -1

    def like(self, other: Operand) -> Value:
        """A Python number as a constant of this value's type."""
        return (
            other if isinstance(other, Value) else self.code.constant(other, self.dtype, self.lanes)
        )

    def unary(self, instruction: str) -> Value:
        return self.code.value(f"{instruction} {self}", self.dtype, self.lanes)

    def select(self, yes: Operand, no: Operand) -> Value:
        """`yes` in the lanes where this is true, and `no` in the others."""
        model = yes if isinstance(yes, Value) else no
        assert isinstance(model, Value)
        text = f"select {self}, {model.like(yes)}, {model.like(no)}"
        return self.code.value(text, model.dtype, model.lanes)

    def at_most(self, limit: Operand) -> Value:
        return (self > limit).select(limit, self)

    def at_least(self, limit: Operand) -> Value:
        return (self < limit).select(limit, self)

    def intrinsic(self, name: str, *others: Operand) -> Value:
        """One of LLVM's built-in functions of floats."""
        suffix = f"{'' if self.lanes == 1 else f'v{self.lanes}'}f{8 * self.dtype.itemsize}"
        arguments = [str(self.like(x)) for x in (self, *others)]
        call = self.code.declared(self.type, f"llvm.{name}.{suffix}", arguments)
        return self.code.value(call, self.dtype, self.lanes)

    def bits_as(self, dtype: Any) -> Value:
        return self._converted("bitcast", np.dtype(dtype))

    def cast(self, dtype: Any) -> Value:
        """Convert as NumPy's `astype` does."""
        old, new = self.dtype, np.dtype(dtype)
        if old == new:
            return self
        if new == BOOL:
            return self.differs(0)
        if old.kind == "f" and new.kind != "f":
            # Out of range, the result is any number at all, but no longer "poison" to LLVM.
            return self._converted("fptosi", INT64).unary("freeze").cast(new)
        if new.kind == "f":
            floats = "fpext" if new.itemsize > old.itemsize else "fptrunc"
            return self._converted({"f": floats, "i": "sitofp"}.get(old.kind, "uitofp"), new)
        if old == BOOL or new.itemsize > old.itemsize:
            return self._converted("sext" if old.kind == "i" else "zext", new)
        return self._converted("trunc" if new.itemsize < old.itemsize else "bitcast", new)

    def _converted(self, instruction: str, dtype: np.dtype[Any]) -> Value:
        text = f"{instruction} {self} to {type_of(dtype, self.lanes)}"
        return self.code.value(text, dtype, self.lanes)

    def splat(self, lanes: int) -> Value:
        """This one number in every lane."""
        if lanes == 1:
            return self
        text = f"insertelement {type_of(self.dtype, lanes)} poison, {self}, i64 0"
        return self.code.value(text, self.dtype, lanes).shuffle([0] * lanes)

    def shuffle(self, picks: Sequence[int], other: Value | None = None) -> Value:
        """The given lanes, counting on into those of `other`."""
        if len(picks) == 1:
            return self.code.value(f"extractelement {self}, i64 {picks[0]}", self.dtype)
        mask = ", ".join(f"i32 {pick}" for pick in picks)
        second = other or f"{self.type} poison"
        text = f"shufflevector {self}, {second}, <{len(picks)} x i32> <{mask}>"
        return self.code.value(text, self.dtype, len(picks))


class Code:
    """One function. Pointers are plain names; everything else is a `Value`."""

    def __init__(self, header: str, declarations: set[str]) -> None:
        self.header, self.declarations = header, declarations
        self.entry: list[str] = []  # runs first, whenever it was written
        self.lines = ["start:"]
        self.block = "start"
        self._numbers = itertools.count()
        self._known: dict[str, str] = {}  # what this block has computed already

    def text(self, result: str = "void") -> str:
        lines = [*self.entry, "br label %start", *self.lines, f"ret {result}"]
        return f"define {self.header} nounwind noinline {{\n" + "\n".join(lines) + "\n}"

    def name(self, text: str, pure: bool = True, first: bool = False) -> str:
        """Append an instruction that has a result."""
        if not pure or text not in self._known:
            self._known[text] = f"%v{next(self._numbers)}"
            (self.entry if first else self.lines).append(f"{self._known[text]} = {text}")
        return self._known[text]

    def value(self, text: str, dtype: np.dtype[Any], lanes: int = 1, pure: bool = True) -> Value:
        return Value(self, self.name(text, pure), dtype, lanes)

    def constant(self, number: float, dtype: np.dtype[Any] = INT64, lanes: int = 1) -> Value:
        if dtype.kind == "f":
            text = "0x" + struct.pack(">d", float(dtype.type(number))).hex()
        else:
            text = str(int(number) & 1 if dtype == BOOL else int(number))
        return Value(self, text if lanes == 1 else f"splat ({type_of(dtype)} {text})", dtype, lanes)

    def index(self, index: Index) -> Value:
        return index if isinstance(index, Value) else self.constant(index)

    def declared(self, result: str, function: str, arguments: list[str]) -> str:
        """The text of a call of a function from outside the module."""
        types = [x[: x.index(">") + 1] if x[0] == "<" else x.split()[0] for x in arguments]
        self.declarations.add(f"declare {result} @{function}({', '.join(types)})")
        return f"call {result} @{function}({', '.join(arguments)})"

    def offset(self, pointer: str, count: Index, dtype: np.dtype[Any]) -> str:
        """The address `count` entries further on."""
        if isinstance(count, int) and not count:
            return pointer
        entry = f"i{8 * dtype.itemsize}"
        return self.name(f"getelementptr {entry}, ptr {pointer}, {self.index(count)}")

    def load(self, pointer: str, dtype: np.dtype[Any], lanes: int = 1) -> Value:
        stored = np.dtype(np.uint8) if dtype == BOOL else dtype
        text = f"load {type_of(stored, lanes)}, ptr {pointer}, align {dtype.itemsize}"
        return self.value(text, stored, lanes, pure=False).cast(dtype)

    def store(self, pointer: str, value: Value) -> None:
        value = value.cast(np.uint8) if value.dtype == BOOL else value
        self.lines.append(f"store {value}, ptr {pointer}, align {value.dtype.itemsize}")

    def prefetch(self, pointer: str) -> None:
        """Start bringing an address into the cache. It is only a hint, so any address will do."""
        arguments = [f"ptr {pointer}", "i32 0", "i32 2", "i32 1"]
        self.lines.append(self.declared("void", "llvm.prefetch.p0", arguments))

    def new_label(self) -> str:
        return f"b{next(self._numbers)}"

    def begin(self, label: str, jump: str | None = None) -> None:
        """End the current block, by default with a jump to the new one."""
        self.lines += [jump or f"br label %{label}", f"{label}:"]
        self.block, self._known = label, {}

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        inside, after = self.new_label(), self.new_label()
        self.begin(inside, f"br {condition}, label %{inside}, label %{after}")
        yield
        self.begin(after)

    def repeat(
        self, body: Callable[..., tuple[Value, Sequence[Value]]], carried: Sequence[Value] = ()
    ) -> Sequence[Value]:
        """A do-while loop. `body(*carried)` gives whether to go on, and the next carried values."""
        before, top, after = self.block, self.new_label(), self.new_label()
        self.begin(top)
        phis_at = len(self.lines)
        current = [Value(self, f"%v{next(self._numbers)}", x.dtype, x.lanes) for x in carried]
        again, following = body(*current)
        self.lines[phis_at:phis_at] = [
            f"{now.name} = phi {now.type} [{first.name}, %{before}], [{then.name}, %{self.block}]"
            for now, first, then in zip(current, carried, following, strict=True)
        ]
        self.begin(after, f"br {again}, label %{top}, label %{after}")
        return following

    def loop(
        self,
        start: Index,
        stop: Index,
        body: Callable[..., Sequence[Value] | None],
        carried: Sequence[Value] = (),
    ) -> Sequence[Value]:
        """`for i in range(start, stop): carried = body(i, *carried)`. It turns at least once."""
        if isinstance(start, int) and isinstance(stop, int) and stop - start == 1:
            return body(start, *carried) or ()

        def turn(i: Value, *values: Value) -> tuple[Value, Sequence[Value]]:
            following = body(i, *values) or ()
            # `freeze` does nothing to a number, but hides from LLVM that this one counts up. It
            # would spend a third of its time on rewriting the addresses, for 1% of speed.
            after = self.value(f"freeze {i + 1}", INT64)
            return after.differs(stop), (after, *following)

        return self.repeat(turn, (self.index(start), *carried))[1:]
