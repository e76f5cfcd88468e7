"""SymPy expressions to graphs of operations, by way of forms that neither overflow nor cancel needlessly."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial, singledispatchmethod
from itertools import count
from typing import Any, NamedTuple

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symbayes.algebra import special
from symbayes.algebra.special_base import LogOf, Special
from symbayes.algebra.statistics import Extreme
from symbayes.errors import ModelError, NoClosedFormError
from symbayes.numeric import foreign
from symbayes.numeric.graph import Graph, Node
from symbayes.numeric.opaque import Opaque

_SMALL_POWER = 8  # up to here, whole powers are products


class Scaled(NamedTuple):
    """factor * exp(log), where None stands for a part that is absent."""

    factor: Node | None
    log: Node | None


class Table(NamedTuple):
    """Where a data array is among the arguments, and the first value of each of its indices."""

    slot: int
    origins: tuple[int, ...]


def is_log_like(expr: sp.Basic) -> bool:
    """Whether `expr` is a log, or a sum or product with one as a part."""
    if expr.is_Add or expr.is_Mul:
        return any(map(is_log_like, expr.args))
    if isinstance(expr, sp.Sum):
        return is_log_like(expr.function)
    if isinstance(expr, sp.Piecewise):
        return any(is_log_like(piece.expr) for piece in expr.args)
    return isinstance(expr, sp.log | sp.loggamma | LogOf | special.LogSumExp)


def _holds_indicator(term: sp.Basic) -> bool:
    if term.is_Add or term.is_Mul or isinstance(term, sp.Sum):
        return any(map(_holds_indicator, term.args))
    return isinstance(term, special.LogIndicator)


def _is_small_power(exponent: sp.Expr) -> bool:
    return bool(exponent.is_Rational and exponent.q <= 2 and abs(exponent.p) <= _SMALL_POWER * exponent.q)


def _is_vast(expr: sp.Basic) -> bool:
    """Whether `expr` is of a kind that often leaves the range of floats while its log does not."""
    if expr.is_Add or expr.is_Mul:
        return any(map(_is_vast, expr.args))
    if expr.is_Pow:
        return not _is_small_power(expr.exp) or _is_vast(expr.base)
    return isinstance(expr, foreign.VAST) or hasattr(expr, "log_floats")


class Lowering:
    """Turns expressions in `args` into nodes. Parts that need none of the `varying` slots are grouped."""

    def __init__(
        self, args: Sequence[sp.Basic], varying: frozenset[int], tables: Mapping[Any, Table]
    ) -> None:
        self.graph = Graph()
        self.call, self.constant = self.graph.call, self.graph.constant
        self._known = {arg: self.graph.variable(slot) for slot, arg in enumerate(args)}
        self._inputs = set(args)
        self._varying = set(varying)
        self._tables = tables
        self._slots = count(len(args))

    def __call__(self, expr: sp.Basic) -> Node:
        if expr not in self._known:
            self._known[expr] = self._opaque(expr) if isinstance(expr, Opaque) else self._lower(expr)
        return self._known[expr]

    def _opaque(self, expr: Any, log: bool = False) -> Node:
        return self.call(foreign.of_opaque(expr, log), *map(self, expr.inputs))

    def _grouped(self, name: str, nodes: Sequence[Node]) -> Node:
        """A sum or product, with its constants combined first and then whatever else does not vary."""
        groups: dict[int, list[Node]] = {}
        for node in nodes:
            groups.setdefault(bool(node.needs) + bool(node.needs & self._varying), []).append(node)
        total, *rest = (self.graph.fold(name, groups[level]) for level in sorted(groups))
        for part in rest:
            total = self.call(name, total, part)
        return total

    def _optional(self, name: str, nodes: Sequence[Node | None]) -> Node | None:
        present = [node for node in nodes if node is not None]
        return self._grouped(name, present) if present else None

    @singledispatchmethod
    def _lower(self, expr: Any) -> Node:
        if (rewritten := foreign.in_known_terms(expr)) is not None:
            return self(rewritten)
        if isinstance(expr, foreign.VAST) and not foreign.is_direct(expr):
            return self._joined(self.scaled(expr))
        if expr.is_Atom and expr.is_number:
            return self.constant(expr if expr.is_extended_real else sp.nan)
        if expr.is_Symbol:
            raise ModelError(f"The formula depends on {expr}, which has no value. Add it to the arguments.")
        if isinstance(expr, Special | sp.Function) and not isinstance(expr, sp.core.function.AppliedUndef):
            operation, operands = foreign.of_function(expr)
            return self.call(operation, *map(self, operands))
        raise NoClosedFormError(f"{type(expr).__name__} cannot be compiled, in {expr}. Evaluate it first.")

    @_lower.register(sp.Add)
    def _add(self, expr: sp.Add) -> Node:
        if len(expr.args) == 2:
            for one, other in (expr.args, expr.args[::-1]):
                if one in (1, -1) and isinstance(-one * other, sp.exp | special.Exp):
                    excess = self.call("expm1", self((-one * other).args[0]))
                    return excess if one == -1 else self.call("negate", excess)
            for first, second in (expr.args, expr.args[::-1]):
                if second.as_coeff_Mul()[0] == -1 and not _holds_indicator(expr):
                    return self.call("subtract", self(first), self(-second))
        terms = [self(term) for term in expr.args if not isinstance(term, special.LogIndicator)]
        tests = [self(term) for term in expr.args if _holds_indicator(term)]
        parts = [self.graph.fold("veto", tests)] if tests else []
        return self.graph.fold("veto", parts + ([self._grouped("add", terms)] if terms else []))

    @_lower.register(sp.Mul)
    def _mul(self, expr: sp.Mul) -> Node:
        if expr.args[0] == -1:
            return self.call("negate", self(sp.Mul(*expr.args[1:])))
        logs, others = sp.sift(expr.args, lambda f: f in (sp.oo, -sp.oo) or is_log_like(f), binary=True)
        if logs and others:
            return self.call("weigh", self(sp.Mul(*others)), self._grouped("multiply", [*map(self, logs)]))
        if sum(map(_is_vast, expr.args)) > 1:
            return self._joined(self.scaled(expr))
        below, above = sp.sift(
            expr.args, lambda f: bool(f.is_Pow and f.exp.is_Number and f.exp < 0), binary=True
        )
        top = self._optional("multiply", [*map(self, above)]) or self.constant(1)
        bottom = self._optional("multiply", [self(factor.base**-factor.exp) for factor in below])
        return top if bottom is None else self.call("divide", top, bottom)

    @_lower.register(sp.Pow)
    def _pow(self, expr: sp.Pow) -> Node:
        if _is_vast(expr.base):
            return self._joined(self.scaled(expr))
        return self._power(self(expr.base), expr.exp)

    def _power(self, base: Node, exponent: sp.Expr) -> Node:
        if not _is_small_power(exponent):
            return self.call("power", base, self(exponent))
        if exponent < 0:
            return self.call("divide", self.constant(1), self._power(base, -exponent))
        roots = [self.call("sqrt", base)] * (exponent.q - 1)
        return self.graph.fold("multiply", [base] * int(exponent) + roots)

    @_lower.register(sp.exp)
    @_lower.register(special.Exp)
    def _exp(self, expr: sp.Expr) -> Node:
        return self.call("exp", self(expr.args[0]))

    @_lower.register(sp.gamma)
    def _gamma(self, expr: sp.Expr) -> Node:
        return self.call("gamma", self(expr.args[0]))

    @_lower.register(sp.log)
    def _log(self, expr: sp.log) -> Node:
        (inner,) = expr.args
        if inner in self._inputs:
            return self.call("log", self(inner))
        if not _is_vast(inner):
            one, rest = inner.as_coeff_Add()
            return self.call("log1p", self(rest)) if one == 1 else self.call("log", self(inner))
        factor, log = self.scaled(inner)
        return self._optional("add", [factor and self.call("log", factor), log]) or self.constant(0)

    def _joined(self, scaled: Scaled) -> Node:
        factor, log = scaled
        return self._optional("multiply", [factor, log and self.call("exp", log)]) or self.constant(1)

    def _signed_log(self, scaled: Scaled) -> Scaled:
        """The same value with a factor of 1 or -1."""
        factor, log = scaled
        if factor is None:
            return scaled
        sign = self.call("select", self.call("nonnegative", factor), self.constant(1), self.constant(-1))
        return Scaled(sign, self._optional("add", [self.call("log", self.call("absolute", factor)), log]))

    def scaled(self, expr: sp.Basic) -> Scaled:
        """`expr` with all that might overflow moved into the exponent."""
        if expr in self._inputs or not _is_vast(expr):
            if expr.is_Number and expr > 0:
                return Scaled(None, self.call("log", self(expr)) if expr != 1 else None)
            return Scaled(self(expr), None)
        if isinstance(expr, Opaque):
            signed = not expr.is_extended_nonnegative  # type: ignore[attr-defined]
            sign = self.call(foreign.sign_of_opaque(expr), *map(self, expr.inputs)) if signed else None
            return Scaled(sign, self._opaque(expr, log=True))
        if expr.is_Add:
            return self._scaled_sum(expr)
        if expr.is_Mul:
            vast, plain = sp.sift(expr.args, _is_vast, binary=True)
            factors, logs = zip(*map(self.scaled, [*vast, sp.Mul(*plain)]), strict=True)
            return Scaled(self._optional("multiply", factors), self._optional("add", logs))
        if expr.is_Pow:
            factor, log = self._signed_log(self.scaled(expr.base))
            return Scaled(
                factor and self._power(factor, expr.exp), log and self.call("weigh", self(expr.exp), log)
            )
        if isinstance(expr, sp.Product):
            return self._scaled_product(expr)
        sign, log_size = foreign.sign_and_log(expr)
        return Scaled(None if sign == 1 else self(sign), self(log_size))

    def _scaled_sum(self, expr: sp.Add) -> Scaled:
        minus, plus = sp.sift(expr.args, lambda term: bool(term.as_coeff_Mul()[0] < 0), binary=True)
        parts = [self.scaled(term) for term in plus]
        logs = [log or self.constant(0) for _, log in parts]
        if not minus and not any(factor for factor, _ in parts):
            return Scaled(None, self.graph.fold("log_add_exp", logs))
        parts += map(self.scaled, (-term for term in minus))
        logs = [log or self.constant(0) for _, log in parts]
        if len(plus) == len(minus) == 1 and not any(factor for factor, _ in parts):
            larger, smaller = self.call("maximum", *logs), self.call("minimum", *logs)
            sign = self.call(
                "select",
                self.call("positive", self.call("subtract", *logs[::-1])),
                *map(self.constant, (-1, 1)),
            )
            return Scaled(sign, self.call("log_sub_exp", larger, smaller))
        shift = self.call("shift", self.graph.fold("maximum", logs))
        terms = [
            self._joined(Scaled(part.factor, self.call("subtract", log, shift)))
            for part, log in zip(parts, logs, strict=True)
        ]
        terms[len(plus) :] = [self.call("negate", term) for term in terms[len(plus) :]]
        return Scaled(self._grouped("add", terms), shift)

    def _scaled_product(self, expr: sp.Product) -> Scaled:
        def part(position: int, neutral: int) -> Node:
            return self._signed_log(self.scaled(expr.function))[position] or self.constant(neutral)

        sign = self._reduced("multiply", 1, expr.limits, partial(part, 0, 1))
        return Scaled(sign, self._reduced("add", 0, expr.limits, partial(part, 1, 0)))

    def _reduced(self, name: str, neutral: float, limits: Sequence[Any], body: Callable[[], Node]) -> Node:
        if not limits:
            return body()
        *inner, (index, first, last) = limits
        if first.is_infinite or last.is_infinite:
            raise NoClosedFormError(
                f"A sum or product over all {index} from {first} to {last} cannot be compiled."
            )
        ends, slot, outside = (self(first), self(last)), next(self._slots), self._known
        self._varying.add(slot)
        self._known = {expr: node for expr, node in outside.items() if not expr.has(index)}
        self._known[index] = self.graph.variable(slot)
        node = self.graph.reduce(name, neutral, slot, *ends, self._reduced(name, neutral, inner, body))
        self._known = outside
        return node

    @_lower.register(sp.Sum)
    def _sum(self, expr: sp.Sum) -> Node:
        return self._reduced("add", 0, expr.limits, lambda: self(expr.function))

    @_lower.register(Extreme)
    def _extreme(self, expr: Extreme) -> Node:
        name, neutral = ("minimum", float("inf")) if expr.pick is sp.Min else ("maximum", -float("inf"))
        return self._reduced(name, neutral, expr.limits, lambda: self(expr.value))

    @_lower.register(sp.Indexed)
    @_lower.register(MatrixElement)
    def _entry(self, expr: sp.Expr) -> Node:
        base, *indices = expr.args
        if base not in self._tables:
            raise ModelError(
                f"The formula depends on {expr}, which has no value. Add {base} to the arguments."
            )
        slot, origins = self._tables[base]
        return self.graph.entry(slot, *(self(i - origin) for i, origin in zip(indices, origins, strict=True)))

    @_lower.register(special.LogSumExp)
    @_lower.register(sp.Max)
    @_lower.register(sp.Min)
    @_lower.register(sp.And)
    @_lower.register(sp.Or)
    def _folded(self, expr: sp.Basic) -> Node:
        name = "minimum" if isinstance(expr, sp.Min | sp.And) else "maximum"
        return self.graph.fold("log_add_exp" if isinstance(expr, Special) else name, [*map(self, expr.args)])

    @_lower.register(sp.Piecewise)
    def _piecewise(self, expr: sp.Piecewise) -> Node:
        result = self.constant(sp.nan)
        for value, test in reversed(expr.args):
            result = self(value) if test is sp.true else self.call("select", self(test), self(value), result)
        return result

    @_lower.register(sp.Not)
    def _not(self, expr: sp.Not) -> Node:
        return self.call("is_zero", self(expr.args[0]))

    @_lower.register(sp.core.relational.Relational)
    def _relation(self, expr: Any) -> Node:
        if isinstance(expr, sp.Eq | sp.Ne):
            equal = self.call("is_zero", self(expr.lhs - expr.rhs))
            return equal if isinstance(expr, sp.Eq) else self.call("is_zero", equal)
        return self.call("positive" if expr.rel_op in "<>" else "nonnegative", self(expr.gts - expr.lts))
