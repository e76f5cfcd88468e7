"""The text of a plain NumPy/SciPy function, for a formula in matrices."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import sympy as sp
from sympy.printing.numpy import SciPyPrinter

from symbayes.algebra.matrix.products import split
from symbayes.algebra.matrix.reading import dimensions
from symbayes.errors import ModelError
from symbayes.numeric.source import identifiers

_NODES = {
    "Dot": "numpy.vdot({0}, {1})",
    "Trace": "numpy.sum({0} * {1})",
    "LogDet": "numpy.linalg.slogdet({0})[1]",
    "LeastPivot": "numpy.linalg.eigvalsh({0})[0]",
    "Total": "numpy.sum({0})",
    "Least": "numpy.min({0})",
    "LogDot": "numpy.sum(scipy.special.xlogy({0}, {1}))",
    "LogGammas": "numpy.sum(scipy.special.gammaln({0}))",
    "LogMultiGamma": "scipy.special.multigammaln({0}, {1})",
    "Transpose": "{0}.T",
    "Inverse": "numpy.linalg.inv({0})",
    "Identity": "numpy.eye({0})",
    "ZeroMatrix": "numpy.zeros(({0}, {1}))",
    "OneMatrix": "numpy.ones(({0}, {1}))",
    "DiagMatrix": "numpy.diagflat({0})",
    "Unit": "(numpy.arange({1})[:, None] == {0})",
    "MatrixElement": "{0}[{1}, {2}]",
}


class _Printer(SciPyPrinter):
    def __init__(self, names: Mapping[sp.Basic, str]) -> None:
        super().__init__({"fully_qualified_modules": True})
        self._names = names

    def _print(self, expr: Any, **settings: Any) -> str:
        if isinstance(expr, sp.Basic) and expr in self._names:
            return self._names[expr]
        if (form := _NODES.get(type(expr).__name__)) is not None:
            return form.format(*map(self._print, expr.args))
        if isinstance(expr, sp.Indexed | sp.Integral | sp.Symbol):
            raise ModelError(f"{expr} cannot be written as plain code beside matrices. Use lambdify().")
        return super()._print(expr, **settings)

    def _applied(self, word: Sequence[sp.MatrixExpr]) -> str:
        """From the right, so that no long product is formed; an inverse is a solve."""
        text = self._print(word[-1])
        for letter in reversed(word[:-1]):
            solved = isinstance(letter, sp.Inverse)
            text = (
                f"numpy.linalg.solve({self._print(letter.arg)}, {text})"
                if solved
                else f"({self._print(letter)} @ {text})"
            )
        return text

    def _print_MatMul(self, expr: sp.MatMul) -> str:
        scalar, word = split(expr)
        return self._applied(word) if scalar == 1 else f"(({self._print(scalar)}) * {self._applied(word)})"

    def _print_MatAdd(self, expr: sp.MatAdd) -> str:
        return f"({' + '.join(map(self._print, expr.args))})"

    def _print_Quadratic(self, expr: Any) -> str:
        if len(expr.args) == 1:
            return f"numpy.sum({self._print(expr.args[0])} ** 2)"
        return f"numpy.vdot({self._print(expr.args[0])}, {self._applied(expr.args[::-1])})"

    def _print_Numbers(self, expr: Any) -> str:
        return f"numpy.array({expr.floats.tolist()})"


def matrix_source(arguments: Sequence[sp.Basic], expr: sp.Basic) -> str:
    """`expr` is in canonical form, and its symbols are the arguments and their dimensions."""
    sizes = sorted(dimensions(arguments) - set(arguments), key=str)
    spelled = identifiers((sp.Symbol("numpy"), sp.Symbol("scipy"), *arguments, *sizes))[2:]
    names = dict(zip((*arguments, *sizes), spelled, strict=True))
    printer, lines, checks = _Printer(names), [], []
    for matrix in (each for each in arguments if each.is_Matrix):
        name = names[matrix]
        layout = ".reshape(-1, 1)" if matrix.cols == 1 else ".reshape(1, -1)" if matrix.rows == 1 else ""
        lines.append(f"{name} = numpy.asarray({name}, dtype=float){layout}")
        for axis, size in enumerate(matrix.shape):
            if size in sizes:
                sizes.remove(size)
                lines.append(f"{names[size]} = {name}.shape[{axis}]")
        checks.append(f"{name}.shape != ({', '.join(map(printer._print, matrix.shape))})")
    if checks:
        lines += [
            f"if {' or '.join(checks)}:",
            '    raise ValueError("The shapes of the matrices do not fit.")',
        ]
    body = "".join(f"    {line}\n" for line in [*lines, f"return {printer._print(expr)}"])
    imports = "import numpy\n" + "import scipy\n" * ("scipy." in body)
    return f"{imports}\n\ndef formula({', '.join(names[each] for each in arguments)}):\n{body}"
