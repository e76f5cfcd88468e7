"""How a derivation ends: the numbers put into its formula, and its result."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from numbers import Number

import sympy as sp

from symbayes.algebra import substitution
from symbayes.algebra.forms import size
from symbayes.algebra.matrix import products
from symbayes.algebra.matrix.nodes import MatrixScalar
from symbayes.algebra.matrix.numbers import Columns
from symbayes.algebra.results import exponentiate, merge_logs, present, settle
from symbayes.algebra.special import Exp
from symbayes.algebra.statistics import Mean
from symbayes.algebra.substitution import substitute
from symbayes.algebra.symbols import free
from symbayes.derivation.steps import Binding, Conclusion, Label
from symbayes.integration.laws import Law, Member
from symbayes.printing.abbreviations import nodes_in
from symbayes.printing.blocks import Row, Verbatim
from symbayes.printing.laws import label_text, statements
from symbayes.printing.objects import (
    Typeset,
    approximation,
    expressions_of,
    object_rows,
    value_rows,
    value_text,
)
from symbayes.printing.page import ONE_LINE, Page, listing

Known = dict[sp.Basic, sp.Basic]

_CAPITALISED = {name.lower(): name for name in ("Bayes", "Fisher", "AIC", "BIC", "HPD", "KL", "MLE", "MAP")}
_SHORT_RESULT = 36
_LONGEST_FILLED = 80


def _known(page: Page, pairs: Sequence[tuple[sp.Basic, sp.Basic]]) -> Known:
    known = {}
    for key, value in pairs:
        shown = page.glossary.in_full(key)
        if shown.is_Mul and not shown.is_Matrix:  # a total, which is written as n times a mean
            mean = next(factor for factor in shown.args if isinstance(factor, Mean))
            shown, value = mean, value / substitute(shown / mean, dict(pairs))
        known[shown] = value
    return known


def _cross_products(formulas: Iterable[sp.Expr], known: Known) -> Known:
    """X'X and X'y, which are all that is kept of a regression's data."""
    pairs = (pair for node in nodes_in(formulas, sp.MatMul) for pair in pairwise(products.split(node)[1]))
    return {
        (cross := products.multiply(left, right)): substitute(cross, known)
        for left, right in pairs
        if isinstance(left, sp.Transpose)
        and all(isinstance(known.get(m), Columns) for m in (left.arg, right))
    }


def _state(page: Page, known: Known) -> None:
    """The numbers that are new: scalars in a sentence, and matrices in the display that follows it."""
    lines, rows = [], []
    for key, value in known.items():
        if not isinstance(value, Columns) and (key, value) not in page.known:
            text = value_text(
                value.values if isinstance(value, substitution.Sequence) else value, page.printer
            )
            if key.is_Matrix:
                rows.append(Row(page.printer.doprint(key), "=", text))
            else:
                lines.append(f"{page.printer.doprint(key)} = {text}")
    if lines:
        page.say(listing("With ", lines, ":"))
    page.rows += rows
    page.known |= known.items()


def _filled(page: Page, formulas: Sequence[sp.Expr], known: Known, write: Callable[[], str]) -> list[str]:
    """What `write` gives with the numbers in their places and nothing worked out, unless it is unwieldy."""
    if any(formula.is_Matrix for formula in formulas) or sum(map(size, formulas)) > _LONGEST_FILLED:
        return []
    forms = {node: substitute(node, known) for node in nodes_in(formulas, MatrixScalar)}
    values = {key: v for key, v in (known | forms).items() if isinstance(v, sp.Expr) and not v.is_Matrix}
    with page.printer.setting(values=values):
        return [write()]


def _sides(text: str) -> list[str]:
    return re.split(r"~?=|\\approx", re.sub(r"\\,|\s", "", text))


def _worked(page: Page, left: str, formula: sp.Expr, known: Known, value: sp.Expr, write: Callable) -> None:
    """The formula, the same with the numbers in, and its value; on one line if they fit."""
    (last,) = value_rows("", page.glossary.in_full(value), page.printer)
    forms = [write(formula), *_filled(page, [formula], known, lambda: write(formula)), last.right]
    rows = [Row("", "=", form) for form, after in pairwise(forms) if _sides(form)[0] != _sides(after)[0]]
    first, *rest = (*rows, last)
    if sum(map(len, forms)) < ONE_LINE:
        right = " ".join([first.right, *(f"{row.relation} {row.right}" for row in rest)])
        first, rest = replace(first, right=right), []
    page.rows += [replace(first, left=left), *rest]


def _work_out_names(page: Page, formulas: Sequence[sp.Expr], step: Binding) -> Known:
    """States the numbers and the parameters that follow from them, and gives them all."""
    known, names = _known(page, step.values), page.glossary.names_in(formulas)
    _state(page, known | _cross_products([*formulas, *names], known))
    for value, name in names.items():
        if (number := settle(substitute(value, known))) == value:
            continue
        if (name, number) not in page.known:
            _worked(page, page.printer.doprint(name), value, known, number, page.printer.doprint)
        page.known.add((name, number))
        base, power = (name, 1) if name.is_Matrix else name.as_base_exp()
        known |= {name: number, base: number if power == 1 else number ** (1 / power)}
    return known


def _bind_law(page: Page, step: Binding) -> None:
    printer, law = page.printer, step.formula.map(page.glossary.short)
    known = _work_out_names(page, law.expressions, step)
    rows = [Row(*line) for line in statements(step.result.map(page.glossary.in_full), printer, page.data)]
    if isinstance(law, Member) and not page.rows:
        for text in _filled(page, law.values, known, lambda: statements(law, printer)[0][2]):
            if text != rows[0].right:
                rows = [replace(rows[0], right=text), Row("", "=", rows[0].right)]
    page.rows += rows


def _bind_formula(page: Page, step: Binding, wants_log: bool) -> None:
    """A logarithm is shown as one where it is wanted, or where its exponential would be harder to read."""
    printer, label, write = page.printer, page.label, page.printer.doprint
    formula, result = (merge_logs(side) if page.logged else side for side in (step.formula, step.result))
    formula, page.value = page.glossary.short(formula), result
    known = _work_out_names(page, [formula], step)
    if page.logged:
        over_rows = any(node not in printer.names for node in formula.atoms(sp.Sum))
        if wants_log or over_rows or formula.has(MatrixScalar) or exponentiate(result).has(Exp):
            label = replace(label, name=f"log {label.name}")
        else:
            write, result = printer.exponentiated, exponentiate(result)
    _worked(page, label_text(label, printer), formula, known, result, write)


def show_binding(page: Page, step: Binding, conclusion: Conclusion | None) -> None:
    """`conclusion` is the step that follows, if the call ends here."""
    page.close()
    if conclusion is not None:
        page.start_section(("Result",))
    if isinstance(step.formula, Law):
        _bind_law(page, step)
    else:
        _bind_formula(page, step, wants_log=conclusion is None or conclusion.name.startswith("log"))
    page.close()


def _formula_rows(page: Page, left: str, result: sp.Basic, shown: Callable) -> list[Row]:
    """Under the label of the last line, if the result is that line's value or its log."""
    printer, label, value = page.printer, page.label, page.value
    if isinstance(value, sp.Expr) and label.name:
        cases = [result, result.args[0].expr] if isinstance(result, sp.Piecewise) else [result]
        if present(value) in cases or (page.logged and present(merge_logs(value)) == result):
            left = label_text(replace(label, name="log " * page.logged + label.name), printer)
        elif page.logged and present(exponentiate(merge_logs(value))) == result:
            left = label_text(label, printer)
            if free(result) or result.has(sp.Integral):
                decimal = approximation(result, printer)
                text = printer.exponentiated(shown(value))
                return [Row(left, "=", f"{text} {printer.mark('approx')} {decimal}" if decimal else text)]
    return value_rows(left, shown(result), printer)


def _is_said(rows: Sequence[Row], last: Sequence[Row]) -> bool:
    """Whether the last display ended with these."""
    wanted = [_sides(row.right) for row in rows]
    said = [_sides(row.right) for row in last[-len(rows) :]]
    return bool(rows) and [old[-len(new) :] for old, new in zip(said, wanted, strict=False)] == wanted


def show_conclusion(page: Page, step: Conclusion) -> None:
    printer, result = page.printer, step.result
    page.close()
    long = size(sp.Tuple(*expressions_of(result))) > _SHORT_RESULT
    shown = page.glossary.short if long else page.glossary.in_full
    name = printer.words(" ".join(_CAPITALISED.get(word, word) for word in step.name.split("_")))
    rows, is_table = [], hasattr(result, "latex")
    if isinstance(result, sp.Basic | sp.MatrixBase):
        rows = _formula_rows(page, name, expressions_of(result)[0], shown)
    elif hasattr(result, "law"):
        page.subject = result.law
        rows = [Row(*line) for line in statements(result.law.map(shown), printer, page.data)]
    elif isinstance(result, Typeset | Mapping | Number | list | tuple | str) and not is_table:
        rows = object_rows(result, printer, name, page.data)
    if not _is_said(rows, page.last_rows):
        page.start_section(("Result",))
        page.rows += rows
    if not rows:
        page.add(Verbatim(repr(result), result.latex() if is_table else ""))
    if conditions := [printer.doprint(shown(each)) for each in getattr(result, "conditions", ())]:
        page.say(listing("provided that ", conditions, "."))
    page.close()
    page.label, page.value, page.last_rows = Label(""), None, []
