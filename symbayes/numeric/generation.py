"""Writes a graph as straight-line Python that gives a float64 value and a bound on its error.

This is the quick route. It assumes that nothing overflows or underflows, and its callers check that.
Errors that are a known multiple of the value are tracked here, at no cost when the code runs.
No text from the expression enters the code: its names are all generated.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from symbayes.numeric.float_forms import SMALL, UNIT
from symbayes.numeric.graph import Call, Node, Variable
from symbayes.numeric.operations import SCALAR_NAMES, Library, Operation, spread_error

_PLAIN = frozenset({int, bool, np.float64, np.float32, np.int64, np.int32})
# Declines anything but a plain number that a float holds exactly.
_SCALAR_ENTRY = (
    "if type(x{0} := a{0}) is not float"
    " and (type(a{0}) not in plain or (x{0} := float(a{0})) != a{0}): return None"
)


class _Code:
    """A name in the code. Arithmetic on it writes the next line."""

    def __init__(self, writer: _Writer, name: str, varies: bool) -> None:
        self.writer, self.name, self.varies = writer, name, varies

    def __abs__(self) -> Any:
        return self.writer.line("abs({})", self)

    def __neg__(self) -> Any:
        return self.writer.line("-{}", self)

    def __add__(self, other: Any) -> Any:
        return self if other == 0 else self.writer.line("{} + {}", self, other)

    def __mul__(self, other: Any) -> Any:
        return self if other == 1 else self.writer.line("{} * {}", self, other)

    def __sub__(self, other: Any) -> Any:
        return self.writer.line("{} - {}", self, other)

    def __rsub__(self, other: Any) -> Any:
        return self.writer.line("{} - {}", other, self)

    def __truediv__(self, other: Any) -> Any:
        return self.writer.line("{} / {}", self, other)

    def __rtruediv__(self, other: Any) -> Any:
        return self.writer.line("{} / {}", other, self)

    __radd__, __rmul__ = __add__, __mul__


class _Bounded(NamedTuple):
    """A value whose error is at most relative * |value| + absolute."""

    value: Any
    relative: float = 0
    absolute: Any = None

    def error(self) -> Any:
        if not self.relative:
            return self.absolute
        return self.relative * abs(self.value) + (0 if self.absolute is None else self.absolute)


def _scalar_form(operation: Operation) -> Callable[..., Any]:
    """A Python float stays one, so that it raises where NumPy would warn."""
    if operation.scalar:
        return operation.scalar

    def form(*values: float) -> Any:
        with np.errstate(all="ignore"):
            result = operation.array(*map(np.float64, values))
        return tuple(map(float, result)) if operation.ulps is None else float(result)

    return form


class _Writer:
    def __init__(self, scalar: bool, bounded: bool) -> None:
        self._scalar, self._bounded = scalar, bounded
        self._lines: dict[str, _Code] = {}
        self._checks: dict[str, str] = {}
        self._names: dict[Any, str] = {}
        self._namespace: dict[str, Any] = dict(SCALAR_NAMES, plain=_PLAIN)
        self._library = Library(lambda operation: partial(self._call, operation))

    def _text(self, value: Any) -> str:
        if isinstance(value, _Code):
            return value.name
        if self._scalar and isinstance(value, int | float) and math.isfinite(value):
            return f"({float(value)!r})"
        if value not in self._names:
            name = self._names[value] = f"c{len(self._names)}"
            if isinstance(value, Operation):
                self._namespace[name] = _scalar_form(value) if self._scalar else value.array
            else:
                self._namespace[name] = float(value) if self._scalar else np.float64(value)
        return self._names[value]

    def line(self, template: str, *operands: Any) -> _Code:
        text = template.format(*map(self._text, operands))
        if text not in self._lines:
            varies = any(getattr(operand, "varies", False) for operand in operands)
            self._lines[text] = _Code(self, f"v{len(self._lines)}", varies)
        return self._lines[text]

    def _call(self, operation: Operation, *operands: Any) -> _Code:
        if template := operation.infix or (self._scalar and operation.inline):
            return self.line(template, *operands)
        return self.line("{}(" + ", ".join(["{}"] * len(operands)) + ")", operation, *operands)

    def apply(self, operation: Operation, args: Sequence[_Bounded]) -> _Bounded:
        operands = [arg.value for arg in args]
        value, rounding = self._call(operation, *operands), None
        if operation.ulps is None:
            value, rounding = self.line("{}[0]", value), self.line("{}[1]", value)
        if not self._bounded:
            return _Bounded(value)
        if self._scalar and (operation.ranges or operation.slow):
            nonzero = "".join(f" and {self._text(operand)}" for operand in operands)
            self._checks[value.name] = f"if {-SMALL} < {value.name} < {SMALL}{nonzero}: return None"
        m, relative = self._library, (operation.ulps or 0) * UNIT
        if operation.floor:
            rounding = UNIT * operation.floor(m, value, *operands)
        if operation.gains:
            relative += sum(gain * arg.relative for gain, arg in zip(operation.gains, args, strict=True))
            errors = [arg.absolute for arg in args]
        elif operation.log_slope and args[0].absolute is None:
            rounding, errors = (
                args[0].relative * operation.log_slope(m, value, operands[0]) or None,
                [None] * len(args),
            )
        else:
            errors = [arg.error() for arg in args]
        return _Bounded(value, relative, spread_error(m, operation, value, operands, errors, rounding))

    def _body(self, result: str, varies: bool) -> list[str]:
        """The lines that `result` needs, among those that do or do not vary."""
        body, live = [result], set(re.findall(r"v\d+", result))
        for text, code in reversed(self._lines.items()):
            if code.name in live:
                last_used = set(re.findall(r"v\d+", text)) - live
                live |= last_used
                if code.varies == varies:
                    if spent := [name for name in last_used if name in self._varying]:
                        body.append(
                            f"del {', '.join(spent)}"
                        )  # frees the array while it is still in the cache
                    body += [self._checks[code.name]] if code.name in self._checks else []
                    body.append(f"{code.name} = {text}")
        return body[::-1]

    def function(self, result: _Bounded, fixed: Sequence[int], varying: Sequence[int]) -> Callable[..., Any]:
        outputs = [result.value, result.error() or 0.0] if self._bounded else [result.value]
        self._varying = {code.name for code in self._lines.values() if code.varies}
        ending = f"return {', '.join(map(self._text, outputs))}"
        body = self._body(ending, varies=False)
        if self._scalar:
            body[:0] = [_SCALAR_ENTRY.format(k) for k in fixed]
        else:
            block = [f"def block({', '.join(f'x{k}' for k in varying)}):"]
            body[-1:] = [*block, *(f"    {line}" for line in self._body(ending, varies=True)), "return block"]
        header = f"def run({', '.join(('a' if self._scalar else 'x') + str(k) for k in fixed)}):"
        exec("\n    ".join([header, *body]), self._namespace)
        return self._namespace["run"]


def generate(
    root: Node,
    size: int,
    varying: frozenset[int] | None,
    constant: Callable[[Node], tuple[float, float]],
    *,
    bounded: bool,
) -> Callable[..., Any]:
    """Code for `root`, a function of `size` arguments. `constant` evaluates the parts that need none.

    If `varying` is None, the code takes Python numbers, and may raise or give None where it cannot cope.
    Otherwise it takes the other arguments, and returns a function of arrays for the varying ones.
    """
    writer = _Writer(varying is None, bounded)
    varying = varying or frozenset()
    values: dict[Node, _Bounded] = {}

    def value_of(node: Node) -> _Bounded:
        if node not in values:
            value, error = constant(node)
            relative = error / abs(value) if value and math.isfinite(value) else math.inf
            values[node] = (
                _Bounded(value, relative) if relative < 8 * UNIT else _Bounded(value, 0, error or None)
            )
        return values[node]

    for node in root.walk():
        if isinstance(node, Variable):
            values[node] = _Bounded(_Code(writer, f"x{node.slot}", node.slot in varying))
        elif node.needs and isinstance(node, Call):
            values[node] = writer.apply(node.operation, [value_of(operand) for operand in node.operands])
    return writer.function(value_of(root), [k for k in range(size) if k not in varying], sorted(varying))
