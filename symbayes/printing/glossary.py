"""The names that one page gives to statistics and to the parameters of posteriors."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import sympy as sp

from symbayes.algebra.forms import size
from symbayes.algebra.statistics import Mean, Reduction, Spread
from symbayes.algebra.substitution import substitute
from symbayes.algebra.symbols import free, free_in, fresh_name, involves
from symbayes.derivation.steps import Conclusion, Equation, Given, Recognition, Step
from symbayes.integration.binding import is_named
from symbayes.integration.laws import Law, Member
from symbayes.numeric.integrals import Numeric
from symbayes.printing.abbreviations import (
    LETTERS,
    abbreviated,
    is_plain_total,
    name_statistics,
    nodes_in,
    updated_name,
    updated_symbol,
    with_statistics,
)
from symbayes.printing.dialects import Printer
from symbayes.printing.laws import declare
from symbayes.printing.objects import expressions_of

_SHORT_VALUE = 5


def _formulas(step: Step) -> list[sp.Basic]:
    if isinstance(step, Equation):
        return [side for side in (step.before, step.after) if side is not None]
    return expressions_of([step.result] if isinstance(step, Conclusion) else list(vars(step).values()))


def _has_loose_entry(value: sp.Expr) -> bool:
    """A parameter that differs from one entry to the next cannot have a name with no index."""
    return any(free(sp.Tuple(*entry.indices)) & free(value) for entry in value.atoms(sp.Indexed))


class Glossary:
    """Statistics are named for the whole page, in the printer. `updated` names parameters for one model."""

    def __init__(self, steps: Sequence[Step], printer: Printer) -> None:
        self.printer = printer
        formulas = [expr for step in steps for expr in _formulas(step)]
        self._symbols = {symbol.name for symbol in free_in(formulas) if not isinstance(symbol, sp.Dummy)}
        givens = [step for step in steps if isinstance(step, Given)]
        declare(
            printer, [each.law for each in givens if each.reason not in ("likelihood", "new observation")]
        )
        variables = (variable for step in steps for variable in getattr(step, "up_to", ()))
        printer.unknowns |= free_in(variable for variable in variables if not variable.is_Indexed)
        self._statistics = nodes_in(map(with_statistics, formulas), Mean, Spread)
        taken = [printer.doprint(sp.Symbol(name)) for name in self._symbols]
        name_statistics(printer, [*self._statistics, *self._worth_naming(steps)], taken)
        self.start_model()

    def start_model(self) -> None:
        self.priors: dict[sp.Expr, Member] = {}
        self.updated: dict[sp.Expr, sp.Expr] = {}  # from a value to its name
        self._aliases: dict[sp.Basic, sp.Expr] = {}
        self._defined: dict[tuple[str, sp.Expr], sp.Expr] = {}
        self._taken = set(self._symbols)

    def _worth_naming(self, steps: Sequence[Step]) -> list[sp.Basic]:
        """The normalisers with no closed form, the sums in a named posterior, and the plain totals."""

        def found(exprs: Iterable[sp.Basic], kind: type) -> list[sp.Basic]:
            nodes = nodes_in((with_statistics(expr, self._statistics) for expr in exprs), kind)
            return [node for node in nodes if self.printer.unknowns.isdisjoint(free(node))]

        laws = [step for step in steps if isinstance(step, Recognition)]
        sums = found((expr for step in laws if is_named(step.law) for expr in step.law.expressions), sp.Sum)
        ends = (step.after for step in steps if isinstance(step, Equation))
        sums += filter(is_plain_total, found(ends, sp.Sum))
        innermost = [
            node for node in sums if type(node) is sp.Sum and not node.function.has(sp.Sum, Reduction)
        ]
        return found((step.log_mass for step in laws if not is_named(step.law)), Numeric) + innermost

    def in_full(self, expr: sp.Basic) -> sp.Basic:
        """In the page's statistics, and free of the engine's private symbols."""
        return with_statistics(substitute(expr, self._aliases), self._statistics)

    def short(self, expr: sp.Basic) -> sp.Basic:
        """As `in_full`, with the parameters' names as well."""
        return abbreviated(self.in_full(expr), self.updated)

    def define(self, symbol: sp.Symbol, value: sp.Expr) -> sp.Expr | None:
        """The name under which a definition is shown; None if its value is written wherever it is used."""
        name, keyword = None, symbol.name.split("_")[0]
        if (keyword, value) in self._defined:
            self._aliases[symbol] = self._defined[keyword, value]
            return None
        if value not in self.updated.values():
            if not isinstance(symbol, sp.Dummy):
                return symbol
            if value.is_number:
                name = sp.Symbol(updated_name(LETTERS.get(keyword, keyword), self._taken))
                self._taken.add(name.name)
            elif size(value) > _SHORT_VALUE:
                name, _ = self._new_name(keyword, value, None) or (None, None)
        self._aliases[symbol] = self._defined[keyword, value] = value if name is None else name
        return name

    def _new_name(
        self, keyword: str, value: sp.Expr, before: sp.Expr | None
    ) -> tuple[sp.Expr, sp.Expr] | None:
        named = updated_symbol(keyword, value, before, involves(self.printer.unknowns), self._taken)
        if named is None or _has_loose_entry(value):
            return None
        self._taken |= {symbol.name for symbol in free(named[0])}
        return named

    def name_parameters(self, member: Member) -> dict[sp.Expr, sp.Expr]:
        """Names for a posterior's parameters, by value."""
        prior = self.priors.get(member.variable)
        before = prior.parameters if prior is not None and prior.rule is member.rule else {}
        names: dict[sp.Expr, sp.Expr] = {}
        varying = set(self.printer.unknowns)
        # A mean is written by way of its covariance, so that comes first.
        for keyword, value in sorted(
            member.parameters.items(), key=lambda p: not getattr(p[1], "is_square", 0)
        ):
            value = abbreviated(value, names) if value.is_Matrix else value
            if named := self._new_name(keyword, value, before.get(keyword)):
                name, value = named
                names[value] = name
                # Later on, a name would hide that its value depends on an unknown.
                if varying.isdisjoint(free(value)):
                    self.updated[value] = name
                else:
                    varying |= free(name)
        return names

    def name_predictor(self, law: Law) -> dict[sp.Expr, sp.Expr]:
        """eta[i], for a long sum of parameters times covariates."""
        unknown = involves(self.printer.unknowns)
        for total in nodes_in(law.expressions, sp.Add):
            indices = {entry.indices for entry in total.atoms(sp.Indexed)}
            if not total.is_Matrix and sum(map(unknown, total.args)) > 2 and len(indices) == 1:
                total = -total if total.could_extract_minus_sign() else total
                base = sp.IndexedBase(fresh_name(["eta", "zeta"], map(sp.Symbol, self._taken)))
                self._taken.add(base.name)
                self.printer.unknowns |= {base}
                self.updated[total] = base[indices.pop()]
                return {total: self.updated[total]}
        return {}

    def names_in(self, formulas: Iterable[sp.Expr]) -> dict[sp.Expr, sp.Expr]:
        """The parameters' names that the formulas use, directly or through other names."""
        used = free_in(formulas)
        for value, name in reversed(self.updated.items()):
            used |= free(value) if free(name) & used else frozenset()
        return {
            value: name for value, name in self.updated.items() if free(name) & used and not name.is_Indexed
        }
