"""Random points at which to check a step: small samples, written out, that satisfy the step's facts."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import sympy as sp

from symbayes.algebra.facts import Condition, Facts
from symbayes.algebra.logs import indicated
from symbayes.algebra.matrix.probing import random_matrices
from symbayes.algebra.probing import Point, leaves, probes
from symbayes.algebra.special import LogIndicator
from symbayes.algebra.statistics import Extreme, Mean, Reduction
from symbayes.algebra.substitution import substitute
from symbayes.algebra.symbols import free, free_in
from symbayes.derivation.written import Written

_SAMPLE_SIZES = (3, 4, 5)
_ROUNDS = 6


def _is_over_rows(node: sp.Basic) -> bool:
    kind = type(node) in (sp.Sum, sp.Product) or isinstance(node, Reduction)
    return kind and not any(end.is_infinite for limit in node.limits for end in limit[1:])


def _outermost(expr: sp.Basic) -> Iterator[sp.Basic]:
    for arg in expr.args:
        yield from [arg] if isinstance(arg, Written) or _is_over_rows(arg) else _outermost(arg)


def written_out(expr: sp.Basic, size_of: Callable[[sp.Expr], sp.Expr]) -> sp.Basic:
    """Every sum and statistic by its definition, term by term."""
    if isinstance(expr, Written):
        return written_out(expr.doit(), size_of)
    if not _is_over_rows(expr):
        return substitute(expr, {node: written_out(node, size_of) for node in _outermost(expr)})
    rows = [sp.Tuple(*expr.args)]
    for _ in expr.limits:
        ranges = [(row, range(size_of(row[-1][1]), size_of(row[-1][2]) + 1)) for row in rows]
        rows = [
            substitute(sp.Tuple(*row[:-1]), {row[-1][0]: sp.Integer(k)}) for row, span in ranges for k in span
        ]
    values = [written_out(row[0], size_of) for row in rows]
    if isinstance(expr, Extreme):
        return expr.pick(*values)
    if not isinstance(expr, Reduction):
        return (sp.Add if type(expr) is sp.Sum else sp.Mul)(*values)
    pairs = [(written_out(row[1], size_of), value) for row, value in zip(rows, values, strict=True)]
    mean = sp.Add(*(weight * value for weight, value in pairs)) / sp.Add(*(weight for weight, _ in pairs))
    return (
        mean if isinstance(expr, Mean) else sp.Add(*(weight * (value - mean) ** 2 for weight, value in pairs))
    )


@dataclass(frozen=True)
class Instance:
    """Expressions for one choice of the sample sizes, and a point for the symbols that remain."""

    exprs: sp.Tuple
    facts: Facts
    point: Point
    indices: Point
    stated: Facts

    def values(self) -> sp.Tuple:
        return substitute(self.exprs, self.point)

    def moved(self, variables: Sequence[sp.Expr], count: int) -> Iterator[Instance]:
        """The same, with other values for some variables."""
        if matrices := [variable for variable in variables if variable.is_Matrix]:
            yield from self._redrawn(free_in(matrices), count)
        moving = [leaf for leaf in self.point if leaf in self._leaves_of(variables)]
        if not moving:
            return
        fixed = {leaf: value for leaf, value in self.point.items() if leaf not in moving}
        facts = self.facts.assume(*(Condition(substitute(f.gap, fixed), f.strict) for f in self.facts.known))
        for point in probes(moving, facts, count, seed=1):
            yield replace(self, point=fixed | point)

    def _redrawn(self, symbols: frozenset[sp.Basic], count: int) -> Iterator[Instance]:
        generator = random.Random(count)
        for _ in range(count):
            drawn = random_matrices([*symbols], self.stated, generator, self.point)
            yield replace(self, point=self.point | {key: drawn[key] for key in symbols & drawn.keys()})

    def _leaves_of(self, variables: Sequence[sp.Expr]) -> list[sp.Expr]:
        whole = [variable for variable in variables if isinstance(variable, sp.IndexedBase)]
        entries = [leaf for leaf in self.point if leaf.is_Indexed and leaf.base in whole]
        return entries + leaves(substitute(v, self.indices) for v in variables if not v.has(sp.MatrixSymbol))


class _Sizes:
    """Draws each sample's size when it is first needed."""

    def __init__(self, generator: random.Random) -> None:
        self.generator = generator
        self.drawn: Point = {}

    def __call__(self, end: sp.Expr) -> sp.Expr:
        for leaf in leaves([end]):
            self.drawn.setdefault(leaf, sp.Integer(self.generator.choice(_SAMPLE_SIZES)))
        return substitute(end, self.drawn)


def _for_each_entry(fact: Condition, entries: set[sp.Indexed], sizes: _Sizes) -> Iterator[sp.Expr]:
    """A fact about x[i] is about every entry in use."""
    general = [
        entry for entry in fact.gap.atoms(sp.Indexed) if free(sp.Tuple(*entry.indices)) & free(fact.gap)
    ]
    choices: dict[sp.Symbol, set[sp.Expr]] = {}
    for pattern, entry in product(general, entries):
        if pattern.base == entry.base:
            for index, value in zip(pattern.indices, entry.indices, strict=False):
                if index.is_Symbol and index in free(fact.gap):
                    choices.setdefault(index, set()).add(value)
    if general and not choices:
        return
    for values in product(*(sorted(each, key=str) for each in choices.values())):
        yield written_out(substitute(fact.gap, dict(zip(choices, values, strict=True))), sizes)


def _without_extremes(gap: sp.Expr) -> list[sp.Expr]:
    """min(a, b) > c is a > c and b > c, which a point can be drawn to satisfy."""
    for term in sp.Add.make_args(gap):
        scale, node = term.as_coeff_Mul()
        if isinstance(node, sp.Min if scale > 0 else sp.Max):
            return [each for arg in node.args for each in _without_extremes(gap - term + scale * arg)]
    return [gap]


def instances(exprs: Sequence[sp.Basic], facts: Facts, count: int) -> Iterator[Instance]:
    """Up to `count` points in each of a few rounds, each round with its own sample sizes."""
    whole = sp.Tuple(*exprs)
    loose = free(whole) & free_in(index for entry in whole.atoms(sp.Indexed) for index in entry.indices)
    for seed in range(_ROUNDS):
        generator = random.Random(seed)
        sizes = _Sizes(generator)
        indices = {index: sp.Integer(generator.randint(1, 2)) for index in sorted(loose, key=str)}
        matrices = random_matrices([whole, *(fact.gap for fact in facts.known)], facts, generator)
        sizes.drawn |= {key: value for key, value in matrices.items() if value.is_Integer}
        written = written_out(substitute(whole, indices), sizes)
        gaps = [
            Condition(gap, fact.strict)
            for fact in facts.known
            if not free(fact.gap).isdisjoint(free(whole) - loose)
            for gap in _for_each_entry(fact, written.atoms(sp.Indexed), sizes)
        ]
        gaps = [
            Condition(gap, fact.strict)
            for fact in gaps
            for gap in _without_extremes(substitute(fact.gap, sizes.drawn | matrices))
        ]
        if any(fact.gap.is_number and not facts.holds(fact) for fact in gaps):
            continue
        written = substitute(written, {key: n for key, n in sizes.drawn.items() if key not in matrices})
        if seed % 2:  # A random point is seldom inside a support that moves, so every other round aims there.
            inside = sorted(written.atoms(LogIndicator), key=sp.default_sort_key)
            gaps += [indicated(node) for node in inside if not node.has(sp.Min, sp.Max, sp.MatrixSymbol)]
        known = Facts(integers=facts.integers).assume(*gaps) | facts.without(lambda gap: len(free(gap)) > 1)
        symbols = leaves([substitute(written, matrices), *(fact.gap for fact in gaps)])
        for point in probes(symbols, known, count, seed=seed, scale=6 if seed < _ROUNDS / 2 else 2):
            yield Instance(written, known, matrices | point, indices, facts)
