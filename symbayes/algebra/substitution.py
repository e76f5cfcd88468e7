"""Putting values into expressions, with the conventions of probability: log(0) = -oo and 0*log(0) = 0."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from operator import add, mul
from typing import Any

import sympy as sp

from symbayes.algebra.forms import linear_terms
from symbayes.algebra.matrix.nodes import holds_matrices, rebuilt
from symbayes.algebra.special import Exp
from symbayes.algebra.statistics import Extreme, Mean, Reduction, Spread
from symbayes.algebra.symbols import free
from symbayes.errors import LimitError, ModelError

MAX_UNROLLED = 10_000
_MAX_POWER_BITS = 10_000
_MAX_ROOT_BITS = 400


class Sequence(sp.Atom):
    """Known values for an indexed symbol, nested if it has several indices, counted from `origin`."""

    __slots__ = ("origin", "values")
    values: tuple[Any, ...]
    origin: int

    def __new__(cls, values: tuple[Any, ...], origin: int = 1) -> Sequence:
        sequence = sp.Atom.__new__(cls)
        sequence.values, sequence.origin = values, origin
        return sequence

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.values, self.origin

    def _hashable_content(self) -> tuple[Any, ...]:
        return (self.origin, repr(self.values))

    def __hash__(self) -> int:
        return hash((self.origin, len(self.values)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self.__getnewargs__() == other.__getnewargs__()


class Entry(sp.Expr):
    """One entry of a `Sequence`. It prints as `y[j]`, and becomes a number once its indices do."""

    is_commutative = True

    def __new__(cls, name: sp.Basic, sequence: Sequence, *indices: sp.Expr) -> sp.Expr:
        if not all(index.is_Integer for index in indices):
            return sp.Expr.__new__(cls, name, sequence, *indices)
        value: Any = sequence.values
        for index in indices:
            if not isinstance(value, tuple) or not 0 <= index - sequence.origin < len(value):
                raise ModelError(f"No value was given for {name}{list(indices)}.")
            value = value[index - sequence.origin]
        if isinstance(value, tuple):
            raise ModelError(f"{name}{list(indices)} needs one value, but was given a sequence.")
        return value

    @property
    def indexed(self) -> sp.Indexed:
        return sp.IndexedBase(self.args[0].name)[self.args[2:]]

    def _sympystr(self, printer: Any) -> str:
        return printer._print(self.indexed)

    _latex = _sympystr


def make_sum(summand: sp.Expr, *limits: tuple[sp.Expr, ...]) -> sp.Expr:
    """A `Sum`, without the slow `piecewise_fold` of its constructor."""
    node = sp.Expr.__new__(sp.Sum, summand, *(sp.Tuple(*limit) for limit in limits))
    node.is_commutative = True
    return node


def _unrolled(node: sp.Expr, args: list[sp.Basic]) -> sp.Expr | None:
    """A sum or a statistic over known entries, written out; None while a limit is unknown."""
    heads = 2 if isinstance(node, Reduction) else 1
    rows = [sp.Tuple(*args[:heads], *args[heads:])]
    for _ in args[heads:]:
        longer: list[sp.Tuple] = []
        for row in rows:
            index, first, last = row[-1]
            if not (first.is_Integer and last.is_Integer):
                return None
            if len(longer) + last - first >= MAX_UNROLLED:
                raise LimitError(f"A sum over known values would have more than {MAX_UNROLLED:,} terms.")
            inner = sp.Tuple(*row[:-1])
            longer += _each_term(inner, index, range(first, last + 1))
        rows = longer
    if isinstance(node, Extreme):
        return node.pick(*(value for value, _ in rows))
    if not isinstance(node, Mean | Spread):
        return sp.Add(*(row[0] for row in rows))
    total = sp.Add(*(weight for _, weight in rows))
    mean = sp.S.Zero if total == 0 else sp.Add(*(weight * value for value, weight in rows if weight)) / total
    if isinstance(node, Mean):
        return mean
    return sp.Add(*(weight * (value - mean) ** 2 for value, weight in rows if weight))


def _each_term(term: sp.Basic, index: sp.Symbol, places: range) -> Iterator[sp.Basic]:
    """The mean of a group with no rows is 0/0, at the weight 0, so there its count divides as 1."""
    divisors = [power for power in term.atoms(sp.Pow) if power.base.has(sp.KroneckerDelta)]
    counts = [power for power in divisors if power.exp.is_negative and index in free(power)]
    for place in places:
        here = {index: sp.Integer(place)}
        put = substituter(here)
        empty = {power: sp.S.One for power in counts if put(power.base) == 0}
        yield substitute(term.xreplace(empty), here) if empty else put(term)


def _is_over_groups(args: list[sp.Basic]) -> bool:
    """Whether a sum's terms pick observed rows by its index, so that written out they are numbers."""
    index, first, last = args[-1]
    deltas = args[0].atoms(sp.KroneckerDelta) if first.is_Integer and last.is_Integer else ()
    labels = [label for delta in deltas if index in delta.args for label in delta.args if label != index]
    return any(
        label.is_Integer or (label.is_Symbol and label not in args[0].free_symbols) for label in labels
    )


def log_power_of_zero(power: sp.Expr) -> sp.Expr:
    """power * log(0), in a form that stays right when a symbolic power turns out to be 0."""
    if power.is_number:
        return sp.S.Zero if power.is_zero else -sp.oo * sp.sign(power)
    return sp.log(sp.Pow(0, power, evaluate=False), evaluate=False)


def _leading(entry: sp.Indexed) -> sp.Basic | None:
    """y[j] for y[j, i]: one group's values may be given under that key."""
    return entry.base[entry.indices[:-1]] if len(entry.indices) > 1 else None


def rebuild(node: sp.Basic, args: list[sp.Basic]) -> sp.Basic:
    """The node with new arguments."""
    kind = type(node)
    if holds_matrices(node):
        return rebuilt(node, args)
    if (kind is sp.Add or kind is sp.Mul) and all(arg.is_Rational or arg.is_Float for arg in args):
        return reduce(add if kind is sp.Add else mul, args)
    if kind is sp.Mul:
        if any(arg.is_Number and arg.is_zero for arg in args) and sp.zoo not in args:
            return sp.S.Zero
    elif kind is sp.Add:
        # An impossible event stays impossible, whatever the formula does outside its support.
        if -sp.oo in args:
            return -sp.oo
    elif kind is sp.log:
        if args[0].is_Number and args[0].is_zero:
            return -sp.oo
        if args[0] is sp.zoo:
            return sp.oo
        if not args[0].is_Number:
            return sp.log(args[0], evaluate=bool(args[0].is_number))
        if args[0].is_Rational and args[0].p > 1 and args[0].q > 1:
            return sp.log(args[0], evaluate=False)  # SymPy would only ask slow questions, and leave it
    elif kind is sp.Pow:
        base, power = args
        if base.is_Float and power.is_Integer and power.p > 0:
            return base._eval_power(power)
        if base.is_Rational and power.is_Rational and base > 0:
            bits = abs(power.p) * (max(base.p, base.q).bit_length() - 1)
            # SymPy would build the whole power, and try to factor it if there is a root to take.
            if bits > (_MAX_POWER_BITS if power.is_Integer else _MAX_ROOT_BITS):
                return Exp(power * sp.log(base))
    elif kind is sp.Sum or isinstance(node, Reduction):
        known = any(arg.has(Entry) for arg in args) or _is_over_groups(args)
        if known and (written := _unrolled(node, args)) is not None:
            return written
        if kind is sp.Sum:
            return make_sum(*args)
    return node.func(*args)


def substitute(expr: sp.Basic, mapping: Mapping[sp.Basic, sp.Basic]) -> sp.Basic:
    """Replace sub-expressions, all at once. An `IndexedBase` may be given a `Sequence`."""
    return substituter(mapping)(expr) if mapping else expr


def substituter(mapping: Mapping[sp.Basic, sp.Basic]) -> Callable[[sp.Basic], sp.Basic]:
    """`substitute` for many expressions, which does their shared parts once."""
    done: dict[sp.Basic, sp.Basic] = dict(mapping)

    infinite_logs: set[sp.Basic] = set()

    def visit(node: sp.Basic) -> sp.Basic:
        if (result := done.get(node)) is None:
            result = done[node] = replace_inside(node) if node.args else node
            if node.is_Function and (result is sp.oo or result is sp.S.NegativeInfinity):
                infinite_logs.add(node)
        return result

    def holds_infinite_log(node: sp.Basic) -> bool:
        return node in infinite_logs or (
            (node.is_Add or node.is_Mul) and any(map(holds_infinite_log, node.args))
        )

    def by_coefficients(node: sp.Expr) -> sp.Expr:
        """n*log(q) - s*log(q) at q = 0 depends on n - s, so the coefficients are gathered first."""
        terms = []
        for coefficient, part in linear_terms(node, holds_infinite_log):
            value, size = visit(coefficient), sp.Mul(*map(visit, sp.Mul.make_args(part)))
            if part != 1 and value.is_Number and value.is_zero:
                continue
            terms.append(
                value * size if part == 1 or value.is_number else log_power_of_zero(-value * sp.sign(size))
            )
        return rebuild(sp.Add(*terms, evaluate=False), terms) if len(terms) > 1 else sp.Add(*terms)

    def replace_inside(node: sp.Basic) -> sp.Basic:
        if isinstance(node, sp.IndexedBase):
            return node
        if isinstance(node, sp.Sum | sp.Product | sp.Integral | Reduction):
            bound = [limit[0] for limit in node.limits if limit[0] in mapping]
            if bound:
                return substitute(node, {old: new for old, new in mapping.items() if not old.has(*bound)})
        if isinstance(node, sp.Piecewise):
            return choose_branches(node)
        if isinstance(node, sp.Indexed) and isinstance(rows := mapping.get(_leading(node)), Sequence):
            return Entry(sp.core.symbol.Str(node.base.name), rows, visit(node.indices[-1]))
        args = [visit(arg) for arg in node.args]
        if all(new is old or new == old for new, old in zip(args, node.args, strict=True)):
            return node
        if infinite_logs and type(node) in (sp.Add, sp.Mul) and holds_infinite_log(node):
            return by_coefficients(node)
        if isinstance(node, sp.Indexed):
            if isinstance(args[0], Sequence):
                return Entry(sp.core.symbol.Str(node.base.name), *args)
            if not isinstance(args[0], sp.IndexedBase):
                return args[0]
            return mapping.get(moved := node.func(*args), moved)
        return rebuild(node, args)

    def choose_branches(node: sp.Piecewise) -> sp.Basic:
        """A branch that is not taken is never evaluated: it may divide by zero."""
        branches = []
        for value, condition in node.args:
            if (holds := visit(condition)) is not sp.false:
                branches.append((visit(value), holds))
            if holds is sp.true:
                break
        return node if branches == [tuple(pair) for pair in node.args] else sp.Piecewise(*branches)

    return visit
