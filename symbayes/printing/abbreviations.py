"""Short names for the statistics of a sample, and for the parameters of a posterior."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

import sympy as sp

from symbayes.algebra.forms import Depends, partition, size
from symbayes.algebra.matrix import products
from symbayes.algebra.results import present
from symbayes.algebra.statistics import Mean, Reduction, Spread
from symbayes.algebra.substitution import substitute
from symbayes.algebra.symbols import free
from symbayes.derivation.written import Written
from symbayes.numeric.integrals import Numeric
from symbayes.printing.blocks import Row
from symbayes.printing.dialects import Printer

LETTERS = {"shape": "alpha", "rate": "beta", "scale": "c", "mean": "m", "location": "m", "variance": "v",
            "df": "nu", "covariance": "V", "scale_matrix": "S", "minimum": "c"}  # fmt: skip
_SMALL_STATISTIC = 3
_WORTH_A_NAME = 12


def nodes_in(exprs: Iterable[sp.Basic], *kinds: type) -> list[sp.Basic]:
    """In order of appearance, each after those inside it."""
    found = (node for expr in exprs for node in sp.postorder_traversal(expr) if isinstance(node, kinds))
    return list(dict.fromkeys(found))


def _anonymous(node: sp.Expr) -> sp.Basic:
    """A sum, whatever its index is called."""
    return sp.Tuple(*node.args).xreplace({node.limits[0][0]: sp.Symbol("#")})


def with_statistics(expr: sp.Basic, known: Iterable[sp.Basic] = ()) -> sp.Basic:
    """Undoes `present`: spreads come back, and a total is n times its mean if that is in use."""
    sums = [node for node in nodes_in([expr], sp.Sum) if type(node) is sp.Sum and len(node.limits) == 1]
    if not sums:
        return expr
    candidates = [node for node in known if isinstance(node, Spread)]
    for node in sums:
        for factor in sp.Mul.make_args(node.function):
            if factor.is_Pow and factor.exp == 2 and factor.has(sp.Sum):
                value = sp.Add(*(term for term in sp.Add.make_args(factor.base) if not term.has(sp.Sum)))
                candidates.append(Spread(value, node.function / factor, *node.limits))
    spreads = {plain: node for node in candidates if (plain := present(node)) in sums}
    means = [Mean(*node.args) for node in (*spreads.values(), *known) if isinstance(node, Mean | Spread)]
    totals = {}
    for mean in (mean for mean in means if len(mean.limits) == 1):
        (limit,) = mean.limits
        length = limit[2] - limit[1] + 1 if mean.weight == 1 else sp.Sum(mean.weight, limit)
        totals[_anonymous(sp.Sum(mean.value * mean.weight, limit))] = length * mean
    return substitute(
        expr, {node: totals[key] for node in sums if (key := _anonymous(node)) in totals} | spreads
    )


def is_plain_total(node: sp.Sum) -> bool:
    """A sum of entries, of their powers or of their products."""
    return all(factor.as_base_exp()[0].is_Indexed for factor in sp.Mul.make_args(node.function))


def statistic_name(node: sp.Expr, printer: Printer, taken: Iterable[str]) -> str:
    """x-bar for a mean, S for a centred sum of squares, T for a total and Z for a normaliser."""
    if isinstance(node, Numeric):
        return _unused("Z", "Z", [], printer, taken)
    value, weight = node.args[:2] if isinstance(node, Reduction) else (node.function, sp.S.One)
    bound = {limit[0] for limit in node.limits}
    entries = nodes_in([value], sp.Indexed)
    outer = [
        printer.doprint(k) for k in dict.fromkeys(k for e in entries for k in e.indices if k not in bound)
    ]
    column = value.xreplace({entry: sp.Symbol(entry.base.name) for entry in entries})
    small = size(column) <= _SMALL_STATISTIC and not column.has(Reduction, sp.Piecewise, sp.KroneckerDelta)
    with printer.setting(small=True):
        text = printer.doprint(column)
    letter = "M" if isinstance(node, Mean) else "S" if isinstance(node, Spread) else "T"
    if isinstance(value, sp.KroneckerDelta) and letter == "T" and any(arg.is_Integer for arg in value.args):
        wish = printer.subscripted("n", [str(next(arg for arg in value.args if arg.is_Integer)), *outer])
    elif small and isinstance(node, Mean):
        wish = printer.subscripted(printer.accented(column), ["w"] * (weight != 1) + outer)
    else:
        wish = printer.subscripted(letter, [text if small else "1", *outer])
    return _unused(wish, letter, outer, printer, taken)


def _unused(wish: str, letter: str, outer: list[str], printer: Printer, taken: Iterable[str]) -> str:
    used = {*taken}
    numbered = (printer.subscripted(letter, [str(k), *outer]) for k in range(1, len(used) + 2))
    return next(name for name in (wish, *numbered) if name not in used)


def updated_symbol(
    keyword: str, value: sp.Expr, prior_value: sp.Expr | None, unknown: Depends, taken: set[str]
) -> tuple[sp.Expr, sp.Expr] | None:
    """A name for a posterior's parameter, such as a_n or tau_n**2 after the prior's, and its value."""

    if value.is_Matrix:
        return _updated_matrix(keyword, value, prior_value, unknown, taken)

    def known_part(expr: sp.Expr) -> sp.Expr:
        return sp.Mul(*partition(sp.Mul.make_args(expr), unknown)[0]) if unknown(prior_value) else expr

    base, power = known_part(prior_value).as_base_exp() if prior_value is not None else (sp.S.One, sp.S.One)
    if base.is_Symbol and power.is_Integer and (part := known_part(value)) != 1:
        stem, value = base.name, part ** sp.sign(power)
    elif size(value) > _WORTH_A_NAME:
        stem, power = LETTERS.get(keyword, keyword), 1
    else:
        return None
    if size(value) < 3 or value.is_number or value == base ** abs(power):
        return None
    return sp.Symbol(updated_name(stem, taken)) ** abs(power), value


def updated_name(stem: str, taken: set[str]) -> str:
    name = re.sub(r"_?0$", "", stem) + "_n"
    while name in taken:
        name += "'"
    return name


def _updated_matrix(
    keyword: str, value: sp.MatrixExpr, prior_value: sp.MatrixExpr | None, unknown: Depends, taken: set[str]
) -> tuple[sp.Expr, sp.Expr] | None:
    scalar, inner = products.core(value)
    value = inner if unknown(scalar) else value
    if not value.has(sp.MatrixSymbol) or isinstance(inner, sp.MatrixSymbol):
        return None
    before = None if prior_value is None else products.core(prior_value)[1]
    stem = before.name if isinstance(before, sp.MatrixSymbol) else LETTERS.get(keyword, keyword)
    return sp.MatrixSymbol(updated_name(stem, taken), *value.shape), value


def abbreviated(expr: sp.Basic, names: Mapping[sp.Expr, sp.Expr]) -> sp.Basic:
    """With names in place of their values, also where these are scaled or among other terms."""
    if not names or not expr.args or isinstance(expr, Reduction | sp.Indexed | sp.MatrixSymbol):
        return expr
    if expr in names:
        return names[expr]
    for value, name in sorted(names.items(), key=lambda pair: -size(pair[0])):
        if (shorter := _with_name(expr, value, name)) is not None:
            return abbreviated(shorter, names)
    args = [abbreviated(arg, names) for arg in expr.args]
    if tuple(args) == expr.args:
        return expr
    if isinstance(expr, Written):
        return expr.func(*args)
    # One name may be defined by way of another.
    return abbreviated(substitute(expr, dict(zip(expr.args, args, strict=True))), names)


def _with_matrix_name(expr: sp.MatrixExpr, value: sp.MatrixExpr, name: sp.MatrixSymbol) -> sp.Expr | None:
    if isinstance(value, sp.Inverse) and expr == value.arg:
        return sp.Inverse(name)
    (scalar, word), (own, part) = products.split(expr), products.split(value)
    for start in range(len(word) - len(part) + 1):
        if word[start : start + len(part)] == part:
            letters = (*word[:start], name, *word[start + len(part) :])
            return products.scale(scalar / own, products.multiply(*letters))
    return None


def _with_name(expr: sp.Basic, value: sp.Expr, name: sp.Expr) -> sp.Expr | None:
    if expr.is_Matrix or value.is_Matrix:
        return _with_matrix_name(expr, value, name) if expr.is_Matrix and value.is_Matrix else None
    if expr.is_Add and value.is_Add:
        have, want = expr.as_coefficients_dict(), value.as_coefficients_dict()
        ratios = {have.get(term, sp.S.Zero) / c for term, c in want.items() if term != 1}
        if len(ratios) == 1 and (ratio := ratios.pop()) != 0:
            return expr - sp.Add(*(ratio * term for term in value.args)) + ratio * name
    if expr.is_Mul and value.is_Mul and free(value):
        number, rest = value.as_coeff_Mul()
        have, want = expr.as_powers_dict(), rest.as_powers_dict()
        ratios = {sp.S(have.get(base, 0)) / power for base, power in want.items()}
        if len(ratios) == 1 and (ratio := ratios.pop()) in (1, -1):
            return expr / rest**ratio * (name / number) ** ratio
    return None


def name_statistics(printer: Printer, nodes: Iterable[sp.Expr], taken: Iterable[str] = ()) -> None:
    for node in nodes:
        for each in [Mean(*node.args)] * isinstance(node, Spread) + [node]:
            if each not in printer.names:
                printer.names[each] = statistic_name(each, printer, [*taken, *printer.names.values()])


def statistic_rows(printer: Printer, defined: set[sp.Basic]) -> list[Row]:
    """Defines each name that has been printed and is not yet `defined`."""
    rows = {}
    while pending := [node for node in printer.used if node not in defined]:
        for node in pending:
            defined.add(node)
            with printer.setting(names={key: name for key, name in printer.names.items() if key != node}):
                definition = printer.doprint(node)
            rows[node] = Row(printer.names[node], "=", definition)
    return [rows[node] for node in printer.names if node in rows]
