"""Densities, models and results as rows of a display, for `latex` and for notebooks."""

import re
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from numbers import Number
from typing import Any

import sympy as sp

from symbayes.algebra.forms import size
from symbayes.algebra.statistics import Mean, Spread
from symbayes.algebra.symbols import free
from symbayes.errors import SymbayesError
from symbayes.integration.laws import Law
from symbayes.printing.abbreviations import name_statistics, nodes_in, statistic_rows, with_statistics
from symbayes.printing.blocks import Row
from symbayes.printing.dialects import Latex, Printer
from symbayes.printing.expressions import is_long
from symbayes.printing.formats import aligned, portable
from symbayes.printing.laws import declare, listed, statements

_MOST_ITEMS = 12
_TEXT_COLUMNS = 60
_READABLE_SIZE = 50
_READABLE_DIGITS = 10


def laws_of(obj: Any) -> tuple[Law, ...]:
    """A density has one law, and a model several."""
    return (obj.law,) if isinstance(getattr(obj, "law", None), Law) else getattr(obj, "laws", ())


def parts_of(obj: Any) -> Mapping[Any, Any] | None:
    """The named parts of a result: a mapping's items, or the fields that its class shows."""
    if isinstance(obj, Mapping):
        return obj
    names = getattr(obj, "shown", ())
    if not names and is_dataclass(obj):
        names = [each.name for each in fields(obj) if each.repr and not each.name.startswith("_")]
    if not names:
        return None
    return {
        name.replace("_", " "): value for name in names if (value := getattr(obj, name)) not in (None, {})
    }


def expressions_of(obj: Any) -> list[sp.Basic]:
    if isinstance(obj, sp.Basic | sp.MatrixBase):
        return [obj.as_immutable() if isinstance(obj, sp.MatrixBase) else obj]
    if laws := ((obj,) if isinstance(obj, Law) else laws_of(obj)):
        return [expr for law in laws for expr in law.expressions]
    parts = obj if isinstance(obj, list | tuple) else (parts_of(obj) or {}).values()
    return [expr for part in parts for expr in expressions_of(part)]


def approximation(value: Any, printer: Printer) -> str | None:
    """The decimal for an exact number that is not plain to read, or for a set or a matrix of them."""
    value = getattr(value, "explicit", value)
    if not isinstance(value, sp.Expr | sp.Interval | sp.Union | sp.ImmutableMatrix) or free(value):
        return None
    try:
        rounded = value.evalf(15)
    except SymbayesError:
        return None
    text = printer.doprint(rounded)
    return None if text == printer.doprint(value) or rounded.has(sp.Integral, sp.Sum) else text


def value_rows(left: str, value: Any, printer: Printer) -> list[Row]:
    """left = value, and its decimal; the decimal alone if the exact number is too long to read."""
    text, decimal = value_text(value, printer), approximation(value, printer)
    if decimal is None:
        rounded = (
            isinstance(value, sp.Basic) and (value.is_Float or is_long(value)) and _is_rounded(value, text)
        )
        return [Row(left, printer.mark("approx") if rounded else "=", text)]
    if not value.has(sp.Integral) and _is_unreadable(value):
        return [Row(left, printer.mark("approx"), decimal)]
    return [
        Row(left, "=", f"{text} {printer.mark('approx') if _is_rounded(value, decimal) else '='} {decimal}")
    ]


def _is_unreadable(value: sp.Basic) -> bool:
    digits = max(
        (len(str(max(abs(part.p), part.q))) for part in value.atoms(sp.Rational) if not is_long(part)),
        default=0,
    )
    return size(value) > _READABLE_SIZE or any(map(is_long, value.atoms())) or digits > _READABLE_DIGITS


def _is_rounded(value: Any, text: str) -> bool:
    """Whether the decimal `text` is only near the value."""
    if not (getattr(value, "is_Number", False) and re.fullmatch(r"-?[0-9.]+", text)):
        return True
    return bool(float(text) != float(value) if value.is_Float else sp.Rational(text) != value)


def value_text(value: Any, printer: Printer) -> str:
    if isinstance(value, bool):
        return printer.words("yes" if value else "no")
    if isinstance(value, sp.Basic | sp.MatrixBase | Number):
        return printer.doprint(
            with_statistics(expressions_of(sp.sympify(value, strict=True))[0], printer.names)
        )
    if isinstance(value, list | tuple):
        shown = [value_text(part, printer) for part in value[:_MOST_ITEMS]]
        text = ", ".join(shown + [printer.mark("dots")] * (len(value) > _MOST_ITEMS))
        return text if len(value) == 1 else printer.brackets(text)
    return printer.words(" ".join(str(value).split()))


def object_rows(obj: Any, printer: Printer, left: str = "", given: tuple[sp.Basic, ...] = ()) -> list[Row]:
    if isinstance(obj, str):
        first, *rest = map(printer.words, textwrap.wrap(obj, _TEXT_COLUMNS) or [""])
        return [Row(left, ":", first), *(Row("", "", line) for line in rest)]
    if laws := laws_of(obj):
        rows = [
            Row(*line)
            for law in laws
            for line in statements(law.map(lambda e: with_statistics(e, printer.names)), printer, given)
        ]
        rows += [Row("", "", printer.words(note)) for note in getattr(obj, "_notes", ())]
        if conditions := getattr(obj, "conditions", ()):
            rows.append(
                Row(
                    "",
                    "",
                    printer.words("if ")
                    + listed((with_statistics(c, printer.names) for c in conditions), printer),
                )
            )
        return rows
    if (parts := parts_of(obj)) is None:
        return value_rows(left, obj, printer)
    verdict = (
        []
        if isinstance(obj, Mapping) or not hasattr(obj, "__bool__")
        else value_rows(left or printer.words(type(obj).__name__), bool(obj), printer)
    )
    rows = verdict
    for key, part in parts.items():
        name = printer.words(key) if isinstance(key, str) else value_text(key, printer)
        if left and not isinstance(key, str):
            name = left + printer.words(" of ") + name
        rows += object_rows(part, printer, name, given)
    return rows


def latex(obj: Any, symbols: Mapping[Any, str] | None = None) -> str:
    r"""LaTeX for a formula, a density, a model or a result, to go between dollar signs.

    `symbols` gives your own LaTeX for a symbol or its name. A derivation gives its `.latex()`.

    >>> print(sb.latex(sb.Gamma("lam", shape="a_0", rate="b_0")))
    \lambda \sim \text{Gamma}(\text{shape} = a_{0}, \text{rate} = b_{0})
    >>> print(sb.latex(1 - sp.Symbol("theta"), symbols={"theta": r"\vartheta"}))
    1 - \vartheta
    """
    if callable(getattr(obj, "latex", None)) and not isinstance(obj, sp.Basic):
        return obj.latex(symbols=symbols) if hasattr(obj, "steps") else obj.latex()
    printer = Latex(symbols)
    laws = laws_of(obj) or tuple(law for part in (parts_of(obj) or {}).values() for law in laws_of(part))
    # A typed formula with mass 1 is a density as it stands; a prior or any other is one in proportion.
    parents = [law for law in laws if any(axis.key in other.symbols for other in laws for axis in law.axes)]
    declare(printer, parents if len(laws) > 1 or getattr(obj, "family", None) else laws)
    if not laws and parts_of(obj) is None:
        # A bare formula has nowhere to define a name, and only x-bar needs no definition.
        means = _statistics([with_statistics(expr) for expr in expressions_of(obj)])
        name_statistics(
            printer,
            [node for node in means if isinstance(node, Mean) and node.weight == 1 and node.value.is_Indexed],
        )
        return portable(value_text(obj, printer))
    name_statistics(printer, _statistics(map(with_statistics, expressions_of(obj))))
    rows = object_rows(obj, printer)
    rows += [Row(row.left, row.relation, row.right) for row in statistic_rows(printer, set())]
    return portable(f"{rows[0].left} {rows[0].relation} {rows[0].right}") if len(rows) == 1 else aligned(rows)


def _statistics(exprs: Iterable[sp.Basic]) -> list[sp.Basic]:
    return nodes_in(exprs, Mean, Spread)


class Typeset:
    """Makes a density, a model or a result show as mathematics in a notebook.

    A result shows the attributes that its class lists as `shown`, else its dataclass fields.
    """

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle {latex(self)}$"
