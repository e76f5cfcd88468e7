"""Laws, their supports and the labels of steps."""

import re
from collections.abc import Iterable
from itertools import groupby

import sympy as sp

from symbayes.algebra.forms import size
from symbayes.algebra.results import exponentiate
from symbayes.algebra.support import Axis
from symbayes.algebra.symbols import free
from symbayes.derivation.steps import Label
from symbayes.integration.binding import is_named
from symbayes.integration.laws import Atom, Chain, Cut, Law, Mapped, Member, Mix, Plate
from symbayes.printing.dialects import Printer
from symbayes.printing.expressions import is_long

# Every book gives these in one order and one sense, so they need no keyword.
_UNAMBIGUOUS = frozenset({"alpha", "beta", "trials", "p", "lower", "upper", "mean", "variance", "covariance"})
_SHOWN_COMPONENTS = 8
_SHORT_WEIGHT = 16
_SHORT_DENOMINATOR = 1_000
_EXPECTATIONS = ("E", "Var", "Cov")

Statement = tuple[str, str, str]


def listed(items: Iterable[sp.Basic], printer: Printer) -> str:
    """With the middle of a long run such as b0, b1, b2, b3 left out."""
    texts: list[str] = []
    for _, group in groupby(map(printer.doprint, items), key=lambda text: re.sub(r"[0-9]+", "#", text)):
        run = list(group)
        numbers = [int(found[-1]) for text in run if (found := re.findall(r"[0-9]+", text))]
        counts_up = len(numbers) > 3 and numbers == list(range(numbers[0], numbers[0] + len(run)))
        texts += [run[0], printer.mark("dots"), run[-1]] if counts_up else run
    return ", ".join(texts)


def label_text(label: Label, printer: Printer) -> str:
    name = printer.operator(re.sub(r"\bp$", printer.density_letter, label.name) if label.of else label.name)
    if not label.of:
        return name
    inside = printer.mark("given").join(listed(side, printer) for side in (label.of, label.given) if side)
    return name + (
        printer.mark("square").format(inside) if label.name in _EXPECTATIONS else printer.brackets(inside)
    )


def support_text(axis: Axis, printer: Printer) -> str:
    """Such as 0 < p < 1; empty for the whole line."""
    if axis.variable.is_Matrix:
        return ""
    support, write = axis.support, printer.doprint
    variable, dots = write(axis.variable), printer.mark("dots")
    lower, upper = support.ends
    if support.points:
        shown = [
            *map(write, support.points[:_SHOWN_COMPONENTS]),
            *[dots] * (len(support.points) > _SHOWN_COMPONENTS),
        ]
        return variable + printer.mark("in") + printer.mark("set").format(", ".join(shown))
    if support.discrete:
        first = [dots] if lower.is_infinite else [write(lower), write(lower + 1)]
        last = [dots] if upper.is_infinite else [dots] * (upper != lower + 2) + [write(upper)]
        values = first if upper == lower + 1 else first + ["0"] * (lower == -upper == -sp.oo) + last
        return f"{variable} = {', '.join(values)}"
    if upper == sp.oo:
        return "" if lower == -sp.oo else f"{variable} > {write(lower)}"
    return " < ".join([write(lower)] * (lower != -sp.oo) + [variable, write(upper)])


def ranges_text(law: Law, printer: Printer) -> list[str]:
    """The ranges of a plate's indices."""
    write = printer.doprint
    return [
        f"{write(index)} = {write(first)}, {printer.mark('dots')}, {write(last)}"
        for index, first, last in (reversed(law.limits) if isinstance(law, Plate) else ())
    ]


def _family(law: Member, printer: Printer) -> str:
    if printer.stated and law.rule.__name__ == "Gamma" and law.parameters["shape"] == 1:
        return printer.words("Exponential") + printer.brackets(
            f"{printer.words('rate')} = {printer.doprint(law.parameters['rate'])}"
        )
    column = getattr(law.values[0], "explicit", law.values[0])
    if len(law.values) == 1 and isinstance(column, sp.MatrixBase) and column.rows <= _SHOWN_COMPONENTS:
        return printer.words(law.rule.__name__) + printer.brackets(", ".join(map(printer.doprint, column)))
    keywords = len(law.parameters) > 1 and not law.parameters.keys() <= _UNAMBIGUOUS
    values = [
        f"{keyword if len(keyword) == 1 else printer.words(keyword.replace('_', ' '))} = " * keywords
        + printer.doprint(value)
        for keyword, value in law.parameters.items()
    ]
    return printer.words(law.rule.__name__) + printer.brackets(", ".join(values))


def _weight(log_weight: sp.Expr, printer: Printer) -> str:
    weight = exponentiate(log_weight)
    if not free(weight) and not (weight.is_Rational and weight.q < _SHORT_DENOMINATOR):
        weight = weight.evalf()
    return printer.operand(weight)


def _probability(log_weight: sp.Expr, printer: Printer) -> str:
    weight, short = exponentiate(log_weight), _weight(log_weight, printer)
    exact = printer.doprint(weight)
    rounded = weight.is_Rational and exact != short and not is_long(weight)
    if rounded and not printer.stated:
        return f"{exact} {printer.mark('approx')} {short}"
    return exact if free(weight) or rounded else short


def _has_long_weights(law: Mix) -> bool:
    return any(free(weight) and size(weight) > _SHORT_WEIGHT for weight, _ in law.parts)


def _weight_name(number: int, printer: Printer) -> str:
    return printer.subscripted("w", [str(number)])


def _mixture(law: Mix, printer: Printer, *, named_weights: bool = False) -> str:
    terms = []
    for number, (log_weight, part) in enumerate(law.parts[:_SHOWN_COMPONENTS], 1):
        weight = _weight_name(number, printer) if named_weights else _weight(log_weight, printer)
        text = law_text(part, printer)
        text = printer.mark("square").format(text) if isinstance(part, Cut) and is_named(part) else text
        terms.append(printer.product([weight, text], spaced=True))
    if len(law.parts) > _SHOWN_COMPONENTS:
        terms.append(printer.mark("dots") + printer.words(f" ({len(law.parts)} in all)"))
    return " + ".join(terms)


def law_text(law: Law, printer: Printer) -> str:
    """What stands to the right of the tilde."""
    if isinstance(law, Atom):
        return printer.words("PointMass") + printer.brackets(printer.doprint(law.value))
    if isinstance(law, Cut) and is_named(law):
        return (
            law_text(law.base, printer) + printer.words(" restricted to ") + support_text(law.axis, printer)
        )
    if isinstance(law, Mix):
        return _mixture(law, printer)
    if isinstance(law, Chain | Mapped | Plate):
        return printer.mark("square").format("; ".join(map(" ".join, statements(law, printer))))
    if is_named(law):
        return _family(law, printer)  # type: ignore[arg-type]
    return printer.mark("square").format(formula_text(law, printer))


def formula_text(law: Law, printer: Printer) -> str:
    """The density, with its support."""
    with printer.setting(unknowns=frozenset(axis.key for axis in law.axes)):
        formula = printer.exponentiated(law.log_density)
    return printer.mark("list").join(
        filter(None, [formula, *(support_text(axis, printer) for axis in law.axes)])
    )


def conditioned(law: Law, printer: Printer, given: Iterable[sp.Basic]) -> Label:
    """p(variables | given), where the unknowns that the law depends on are given as well."""
    whole = sp.Tuple(*law.expressions)
    entries = [entry for entry in sorted(whole.atoms(sp.Indexed), key=str) if free(entry) <= free(whole)]
    parents = [
        next((entry for entry in entries if entry.base == key), key**2 if key in printer.squared else key)
        for key in sorted(law.symbols & printer.unknowns, key=str)
        if not any(key in free(each) for each in given)
    ]
    own = {axis.key for axis in law.axes}
    others = (each for each in given if own.isdisjoint(free(each)))
    return Label("p", tuple(axis.variable for axis in law.axes), (*parents, *others))


def statements(law: Law, printer: Printer, given: tuple[sp.Basic, ...] = ()) -> list[Statement]:
    """The law as lines of left side, relation and right side: one for each factor."""
    if isinstance(law, Chain):
        return [line for factor in law.factors for line in statements(factor, printer, given)]
    if isinstance(law, Plate):
        return [
            (left, printer.mark("iid") if relation == printer.mark("~") else relation,
             printer.mark("list").join([right, *ranges_text(law, printer)]))
            for left, relation, right in statements(law.base, printer, given)
        ]  # fmt: skip
    label = conditioned(law, printer, given)
    if (
        isinstance(law, Mix)
        and law.finite
        and not _has_long_weights(law)
        and len(law.components) <= _SHOWN_COMPONENTS
    ):
        events = (
            sp.Eq(law.axis.variable, atom.axis.support.lower, evaluate=False) for atom in law.components
        )
        return [
            (label_text(Label("P", (event,), label.given), printer), "=", _probability(log_weight, printer))
            for event, log_weight in zip(events, law.log_weights, strict=True)
        ]
    if not is_named(law) and not isinstance(law, Mix):
        exact = getattr(law, "normalised", True) or not printer.unknowns.issuperset(a.key for a in law.axes)
        flat = law.log_density == 0 and not getattr(law, "normalised", True)
        relation = "=" if exact and not flat else printer.mark("propto")
        return [(label_text(label, printer), relation, formula_text(law, printer))]
    variables, law = ((law.forward,), law.base) if isinstance(law, Mapped) else (label.of, law)
    left = printer.mark("given").join(listed(side, printer) for side in (variables, label.given) if side)
    if isinstance(law, Mix) and _has_long_weights(law):
        masses = [mass for mass in law.log_masses if mass != -sp.oo][:_SHOWN_COMPONENTS]
        weights = [
            (_weight_name(number, printer), printer.mark("propto"), printer.exponentiated(mass))
            for number, mass in enumerate(masses, 1)
        ]
        return [(left, printer.mark("~"), _mixture(law, printer, named_weights=True)), *weights]
    return [(left, printer.mark("~"), law_text(law, printer))]


def declare(printer: Printer, priors: Iterable[Law]) -> None:
    """Tell the printer which symbols are unknown, and which of them are written as squares."""
    axes = [axis for law in priors for axis in law.axes]
    printer.unknowns |= {axis.key for axis in axes}
    if any(axis.key.name == "p" for axis in axes):
        printer.density_letter = "f"
    printer.squared |= {axis.symbol for axis in axes if axis.variable.is_Pow and axis.variable.exp == 2}
