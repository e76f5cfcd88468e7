"""The marks of plain text and of LaTeX."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import sympy as sp
from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter

from symbayes.algebra.matrix.nodes import MatrixScalar
from symbayes.algebra.statistics import Extreme
from symbayes.derivation.written import WrittenIntegral
from symbayes.printing.breaking import width
from symbayes.printing.matrices import MatrixArrangement
from symbayes.printing.names import math_text, symbol_latex

_MOST_ROWS, _MOST_COLUMNS = 10, 6
_SHORT_EXPONENT = 16
_WIDEST_TABLE = 30
_OPERATORS = {"E": r"\mathrm{E}", "P": r"\Pr", "log": r"\log", "det": r"\det"}


def _abridged(matrix: Any, gap: str, write: Any, columns: int = _MOST_COLUMNS) -> list[list[str]]:
    """The entries as text, with the middle of a large matrix left out."""

    def kept(size: int, most: int) -> list[int | None]:
        return list(range(size)) if size <= most else [*range(most - 2), None, size - 1]

    return [
        [
            gap if None in (row, column) else write(matrix[row, column])
            for column in kept(matrix.cols, columns)
        ]
        for row in kept(matrix.rows, _MOST_ROWS)
    ]


class Text(MatrixArrangement, StrPrinter):
    """ASCII, so that any terminal can show it."""

    times = "  *  "
    marks: Mapping[str, str] = {
        "propto": "= const *",
        "approx": "~=",
        "given": " | ",
        "dots": "...",
        "list": ",   ",
        "in": " in ",
        "iid": "~",
        "set": "{{{}}}",
        "square": "[{}]",
    }

    def __init__(self) -> None:
        super().__init__()
        self.names, self.used = {}, {}

    def mark(self, name: str) -> str:
        return self.marks.get(name, name)

    def words(self, text: str) -> str:
        return text

    operator = words

    def accented(self, value: sp.Expr) -> str:
        return f"{value.name}bar" if value.is_Symbol else f"mean({self._print(value)})"

    def subscripted(self, base: str, subscripts: Sequence[str]) -> str:
        return "_".join([base, *(re.sub(r"\W+", "", each) for each in subscripts)])

    def brackets(self, text: str) -> str:
        return f"({text})"

    def product(self, factors: Sequence[str], *, spaced: bool = False) -> str:
        return (" * " if spaced else "*").join(factors)

    def fraction(self, above: Sequence[str], below: Sequence[str]) -> str:
        divisor = self.product(below)
        outside, count = divisor, 1
        while count:
            outside, count = re.subn(r"\([^()]*\)", "", outside)
        grouped = re.search(r"[*/ ]", outside)
        return f"{self.product(above)}/{self.brackets(divisor) if grouped else divisor}"

    def raised(self, base: str, power: sp.Expr) -> str:
        return f"{base}^{self.operand(power, tight=True)}"

    def transposed(self, text: str) -> str:
        return f"{text}'"

    def _print_Determinant(self, expr: sp.Determinant) -> str:
        return f"det({self._print(expr.arg)})"

    def root(self, text: str) -> str:
        return f"sqrt({text})"

    def exponential(self, exponent: sp.Expr) -> str:
        return f"exp({self._print(exponent)})"

    def over_range(self, operator: str, body: str, limits: Iterable[sp.Tuple]) -> str:
        ranges = ("{} = {}..{}".format(*map(self._print, limit)) for limit in limits)
        return f"{operator}({body}, {', '.join(ranges)})"

    def scientific(self, digits: str, power: int) -> str:
        return f"{digits}e{power}"

    def _print(self, expr: Any, **settings: Any) -> str:
        if not isinstance(expr, Extreme | sp.Integral) or expr in self.values or expr in self.names:
            return super()._print(expr, **settings)
        if isinstance(expr, Extreme):
            return self.over_range(expr.pick.__name__.lower(), self._print(expr.value), expr.limits)
        return self.over_range("integral", self._print(expr.function), expr.limits)

    def _print_Symbol(self, symbol: sp.Symbol) -> str:
        return symbol.name

    _print_Dummy = _print_Symbol

    def _print_Relational(self, relation: sp.Rel) -> str:
        return f"{self._print(relation.lhs)} {relation.rel_op.replace('==', '=')} {self._print(relation.rhs)}"

    def _print_WrittenIntegral(self, expr: WrittenIntegral) -> str:
        return f"integral({self.stringify(expr.args, ', ')})"

    def _print_Piecewise(self, expr: sp.Piecewise) -> str:
        return "{" + "; ".join(map(" ".join, self._cases(expr))) + "}"

    def _print_Contains(self, event: sp.Contains) -> str:
        return " in ".join(map(self._print, event.args))

    def _print_Interval(self, interval: sp.Interval) -> str:
        ends = f"{self._print(interval.start)}, {self._print(interval.end)}"
        return "[("[bool(interval.left_open)] + ends + "])"[bool(interval.right_open)]

    def _print_MatrixBase(self, matrix: Any) -> str:
        return "[" + "; ".join(map(", ".join, _abridged(matrix, "...", self._print))) + "]"


class Latex(MatrixArrangement, LatexPrinter):
    """Needs only amsmath and amssymb. `symbols` gives the user's own LaTeX, by symbol or by name."""

    times = r" \times "
    typeset = True
    marks: Mapping[str, str] = {
        "propto": r"\propto",
        "approx": r"\approx",
        "~": r"\sim",
        "iid": r"\overset{\text{ind}}{\sim}",
        "given": r" \mid ",
        "dots": r"\dots",
        "list": r", \quad ",
        "in": r" \in ",
        "<=": r"\le",
        "set": r"\left\{{{}\right\}}",
        "square": r"\left[{}\right]",
    }

    def __init__(self, symbols: Mapping[Any, str] | None = None) -> None:
        super().__init__({"mat_delim": "", "mat_str": "pmatrix"})
        self.names, self.used = {}, {}
        self._own = {getattr(key, "name", key): text for key, text in (symbols or {}).items()}

    def mark(self, name: str) -> str:
        return self.marks.get(name, name)

    def words(self, text: str) -> str:
        return math_text(text)

    def operator(self, name: str) -> str:
        """The name of a function or a quantity, such as p, E, BIC or log p."""
        first, _, rest = name.partition(" ")
        if rest and first in _OPERATORS:
            return f"{_OPERATORS[first]} {self.operator(rest)}"
        return _OPERATORS.get(name) or (math_text(name) if rest else symbol_latex(name))

    def accented(self, value: sp.Expr) -> str:
        text = self._print(value)
        return rf"\bar{{{text}}}" if re.fullmatch(r"\\?[A-Za-z]+", text) else rf"\overline{{{text}}}"

    def subscripted(self, base: str, subscripts: Sequence[str]) -> str:
        return f"{base}_{{{','.join(subscripts)}}}" if subscripts else base

    def brackets(self, text: str) -> str:
        return rf"\left({text}\right)"

    def product(self, factors: Sequence[str], *, spaced: bool = False) -> str:
        text = "".join(factors[:1])
        for left, right in pairwise(factors):
            if re.match(r"\d", right) or (
                right.startswith(r"\frac") and (self.values or left.startswith(r"\frac"))
            ):
                text += r" \cdot "
            else:
                text += r" \, " if spaced or r"\text" in left + right or r"\mathrm" in left + right else " "
            text += right
        return text

    def fraction(self, above: Sequence[str], below: Sequence[str]) -> str:
        top, bottom = self.product(above), self.product(below)
        if (
            self.small
            and len(below) == 1
            and not re.search(r"/|\\sum|\\frac", top + bottom)
            and " " not in bottom
        ):
            return f"{self.brackets(top) if len(above) == 1 and re.search(' [-+] ', top) else top}/{bottom}"
        return rf"\frac{{{top}}}{{{bottom}}}"

    def stands_beside(self, base: sp.Expr, power: sp.Expr) -> bool:
        text = self._print(base)
        tall = any(
            mark in text for mark in (r"\frac", r"\sum", r"\prod", r"\int", r"\exp", r"\begin", r"\binom")
        )
        tall |= isinstance(base, MatrixScalar)
        return not self.small and (tall or text.startswith(r"\log"))

    def raised(self, base: str, power: sp.Expr) -> str:
        with self.setting(small=True):
            return f"{base}^{{{self._print(power)}}}"

    def root(self, text: str) -> str:
        return rf"\sqrt{{{text}}}"

    def exponential(self, exponent: sp.Expr) -> str:
        text = self._print(exponent)
        plain = re.sub(r"\\left|\\right|[{}_^ ]|(?<=\\)[a-zA-Z]+", "", text)
        if len(plain) < _SHORT_EXPONENT and not re.search(r"\\frac|\\sum|\^", text):
            return self.raised("e", exponent)
        return rf"\exp\left\{{{text}\right\}}"

    def over_range(self, operator: str, body: str, limits: Iterable[sp.Tuple]) -> str:
        with self.setting(small=True):
            signs = ["\\{}_{{{}={}}}^{{{}}}".format(operator, *map(self._print, limit)) for limit in limits]
        return " ".join([*reversed(signs), body])

    def scientific(self, digits: str, power: int) -> str:
        return rf"{digits}{{\times}}10^{{{power}}}"

    def _named(self, name: str, indices: tuple[str, ...] = ()) -> str:
        if name not in self._own:
            return symbol_latex(name, indices)
        own = self._own[name]
        return self.subscripted(f"{{{own}}}" if indices else own, indices)

    def _print_Symbol(self, symbol: sp.Symbol, style: str = "plain") -> str:
        return self._named(symbol.name)

    _print_Dummy = _print_MatrixSymbol = _print_IndexedBase = _print_Idx = _print_Symbol

    def _print_Indexed(self, entry: sp.Indexed) -> str:
        return self._named(entry.base.name, tuple(map(self._print, entry.indices)))

    def _print_Rational(self, number: sp.Rational) -> str:
        if number.q == 1:
            return str(number.p)
        return "-" * (number.p < 0) + self.fraction([str(abs(number.p))], [str(number.q)])

    def _print_log(self, expr: sp.log, exp: str | None = None) -> str:
        inner = expr.args[0]
        return rf"\log {self.operand(inner, tight=not inner.is_Pow or inner.exp != 2)}"

    def _print_beta(self, expr: sp.beta, exp: str | None = None) -> str:
        return r"\mathrm{B}" + self.brackets(", ".join(map(self._print, expr.args)))

    def _print_Integral(self, expr: sp.Integral) -> str:
        with self.setting(small=True):
            signs = [
                r"\int" + ("_{{{}}}^{{{}}}".format(*map(self._print, ends)) if len(ends) == 2 else "")
                for _, *ends in reversed(expr.limits)
            ]
        steps = [rf"\, d{self._differential(limit[0])}" for limit in expr.limits]
        with self.setting(unknowns=self.unknowns | set(expr.variables)):
            return " ".join([*signs, self.operand(expr.function), *steps])

    def _print_WrittenIntegral(self, expr: WrittenIntegral) -> str:
        return rf"\int {self.operand(expr.args[0])} \, d{self._print(expr.args[1])}"

    def _print_Piecewise(self, expr: sp.Piecewise) -> str:
        cases = self._cases(expr)
        text = r"\begin{cases} " + r" \\ ".join(map(" & ".join, cases)) + r" \end{cases}"
        # A table cannot be broken across lines.
        in_line = r"; \quad ".join(map(r" \ ".join, cases))
        return text if width(text) <= _WIDEST_TABLE else self.mark("set").format(in_line)

    def _differential(self, variable: sp.Symbol) -> str:
        text = self._print(variable)
        return self.brackets(text) if text.startswith((r"\text", r"\mathrm")) else text

    def transposed(self, text: str) -> str:
        return text + r"^{\top}"

    def _print_Determinant(self, expr: sp.Determinant) -> str:
        return rf"\left|{self._print(expr.arg)}\right|"

    def _print_MatrixBase(self, matrix: Any) -> str:
        """A table of numbers loses columns until it fits; a wide one of formulas is listed row by row."""
        for columns in range(_MOST_COLUMNS, 2 if not matrix.free_symbols else _MOST_COLUMNS - 1, -1):
            with self.setting(small=True):
                table = _abridged(matrix, r"\cdots", self._print, columns)
            if matrix.cols == 1:
                return self.transposed(self.brackets(", ".join(entry for (entry,) in table)))
            text = r"\begin{pmatrix} " + r" \\ ".join(map(" & ".join, table)) + r" \end{pmatrix}"
            if width(text) <= _WIDEST_TABLE:
                return text
        return self.mark("square").format(r"; \quad ".join(map(", ".join, table)))

    def _print_KroneckerDelta(self, expr: sp.KroneckerDelta, exp: str | None = None) -> str:
        left, right = sorted(expr.args, key=lambda arg: bool(arg.is_number))
        return rf"\mathbf{{1}}\left[{self._print(left)} = {self._print(right)}\right]"

    def _print_Function(self, expr: Any, exp: str | None = None) -> str:
        if not isinstance(expr, sp.core.function.AppliedUndef):
            return super()._print_Function(expr, exp)
        return self.operator(expr.name) + self.brackets(", ".join(map(self._print, expr.args)))


Printer = Text | Latex
