"""A model with its known values and its data. Answers are derived once in symbols, and then bound."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import or_

import sympy as sp

from symbayes.algebra.entry import as_bound
from symbayes.algebra.facts import Condition, Facts
from symbayes.algebra.matrix.nodes import unmet
from symbayes.algebra.matrix.reading import dimensions, sizes_from
from symbayes.algebra.statistics import Mean, Spread
from symbayes.algebra.substitution import MAX_UNROLLED, Sequence, substitute
from symbayes.algebra.symbols import free, free_in
from symbayes.data.reduce import reduce_table
from symbayes.data.statistic import Statistic
from symbayes.data.summary import Summary
from symbayes.data.table import Table, concatenate, read_table
from symbayes.derivation.recorder import attempt, record, recording
from symbayes.derivation.steps import Binding, Remark
from symbayes.distributions import Density
from symbayes.distributions.values import Values, as_data, length_as_value
from symbayes.errors import DataError, ImproperError, LimitError
from symbayes.inference.joint import Event, JointDensity, joint_density
from symbayes.inference.matrix.samples import column_labels
from symbayes.inference.matrix.summary import MatrixSummary
from symbayes.inference.statistics import as_sums, columns_of, separated, statistic_of, statistics_in
from symbayes.inference.structure import Sample, Structure, with_values
from symbayes.integration.binding import binder, broken, essential, is_named, still_holds
from symbayes.integration.factors import Factor
from symbayes.integration.laws import Change, Mix
from symbayes.integration.matrix.laws import with_labels
from symbayes.integration.solved import Solved

# A mixture this large is quicker to update with the numbers in than to derive in symbols first.
_LARGE_MIXTURE = 30
_LISTED_ROWS = 12


@dataclass(frozen=True, eq=False)
class Observed:
    """One sample's data: the batches of rows, and the summary of them and of any reported `Summary`."""

    tables: tuple[Table, ...] = ()
    summary: Summary | None = None
    reported: bool = False
    matrices: MatrixSummary | None = None

    @cached_property
    def count(self) -> sp.Expr:
        """The number of rows, or their total weight."""
        if self.matrices is not None:
            return self.matrices.count
        return sp.S.Zero if self.summary is None else self.summary.n

    @cached_property
    def rows(self) -> Table:
        if self.matrices is not None:
            raise DataError("This needs the observations one by one, but vectors are kept as a summary.")
        if self.reported:
            raise DataError("This needs the observations themselves, but some were given only as a Summary.")
        return concatenate(self.tables)

    def value(self, statistic: Statistic, variable: str, index: tuple[str, int]) -> sp.Expr:
        """From the summary if it follows from that, else by another pass over the rows."""
        assert self.summary is not None
        try:
            return self.summary.value(statistic, variable)
        except DataError:
            if self.reported:
                raise
        table, (name, first) = self.rows, index
        if sp.Symbol(name) in statistic.symbols:
            numbered = read_table({name: range(first, first + table.size)})
            table = Table(table.arrays | numbered.arrays, table.size)
        return reduce_table(table, (statistic,), (), keep_rows=True).value(statistic, variable)


@dataclass(frozen=True, eq=False)
class State:
    """`observed` is None until the first `observe`, while the samples are symbolic."""

    structure: Structure
    values: Values = field(default_factory=dict)
    observed: tuple[Observed, ...] | None = None
    events: tuple[Event, ...] = ()

    @cached_property
    def scalars(self) -> Values:
        """The known values, less the sequences and matrices, and less the sizes, which the data give."""
        sizes = free_in(limit[2] for sample in self.structure.samples for limit in sample.limits)
        sizes |= self._dimensions
        return {
            key: value
            for key, value in self.values.items()
            if not isinstance(value, Sequence) and not key.is_Matrix and key not in sizes
        }

    @cached_property
    def _dimensions(self) -> frozenset[sp.Basic]:
        return dimensions(self.structure.known | {axis.key for axis in self.structure.axes})

    @cached_property
    def known_values(self) -> Values:
        """The known values, with the summaries of observed vectors and the dimensions that matrices fix."""
        summaries = [data.matrices.values for data in self.observed or () if data.matrices is not None]
        values = reduce(or_, summaries, self.values)
        return values | sizes_from(values)

    @cached_property
    def labels(self) -> dict[str, tuple[str, ...]]:
        """The names of the entries of vectors, from the columns of the data."""
        pairs = zip(self.structure.samples, self.observed or (), strict=False)
        named = (sample.row for sample, data in pairs if getattr(data.matrices, "named", False))
        return reduce(or_, (column_labels(row, self.known_values) for row in named), {})

    def require_sizes(self) -> None:
        """The matrices must fit each other, and a fixed sample size must be the number of vectors."""
        for key, value in (self.known_values | self._sizes).items():
            if (fixed := self.values.get(key, value)) != value:
                raise DataError(f"The model is for {fixed} observations, but there are {value}.")

    @cached_property
    def valued(self) -> Structure:
        """The structure with the known numbers in it."""
        observed = {axis.key for sample in self.structure.samples for axis in sample.row.axes}
        return with_values(
            self.structure, tuple(pair for pair in self.scalars.items() if pair[0] not in observed)
        )

    @cached_property
    def present(self) -> tuple[bool, ...]:
        """For each sample, whether it has any rows, symbolic or observed."""
        if self.observed is None:
            return (True,) * len(self.structure.samples)
        pairs = zip(self.structure.samples, self.observed, strict=True)
        return tuple(data.count != 0 or sample.row.axes[0].key in self.values for sample, data in pairs)

    @cached_property
    def _sizes(self) -> Values:
        sizes: Values = {}
        for sample, data in zip(self.structure.samples, self.observed or (), strict=False):
            if len(sample.limits) == 1 and sample.row.axes[0].key not in self.values:
                _, first, last = sample.limits[0]
                sizes |= length_as_value(first, last, data.count, sample.names[0]) if free(last) else {}
        return sizes

    def sized(self, expr: sp.Expr) -> sp.Expr:
        """The expression with the sample sizes put in."""
        sizes = free_in(limit[2] for limit in self.structure.limits)
        return substitute(
            expr, {key: value for key, value in self.values.items() if key in sizes} | self._sizes
        )

    def joint(self) -> JointDensity:
        """The joint density in symbols alone."""
        return joint_density(self.structure, self.present, self.events)

    def _valued_joint(self) -> JointDensity:
        put = binder(self.scalars)
        events = tuple(Event(event.law.map(put), put(event.holds), event.weight) for event in self.events)
        return replace(joint_density(self.valued, self.present, events), valued=True)

    def bound_joint(self) -> JointDensity:
        """The joint density with the values and the data in it, except in its `constant`."""
        joint = self._valued_joint()
        if self.observed is None and self.values == self.scalars:
            return joint
        summed = [factor.log for factor in joint.likelihood if not factor.limits]
        if len(summed) < len(joint.likelihood):
            return joint  # rows with their own parameters are bound once these are integrated out
        bind = self.binder([*summed, *(expr for prior in joint.priors for expr in prior.expressions)])
        likelihood = tuple(Factor(bind(log)) for log in summed)
        self._record_data(summed)
        return replace(joint, priors=tuple(prior.map(bind) for prior in joint.priors), likelihood=likelihood)

    def _record_data(self, exprs: list[sp.Expr]) -> None:
        """Say what the data are, where they go in before the algebra."""
        if not recording():
            return
        known = {key: value for key, value in self._mapping(exprs).items() if not free(value)}
        for sample, data in zip(self.structure.samples, self.observed or (), strict=False):
            if data.tables and not data.reported and data.rows.size <= _LISTED_ROWS and sample.limits:
                for name in data.rows.names if data.rows.weights is None else ():
                    known[sp.Symbol(name)] = sp.Tuple(*data.rows.column(name).tolist())
        observed = {name for sample in self.structure.samples for name in sample.names}
        terms = tuple(
            sp.Eq(key, value, evaluate=False)
            for key, value in known.items()
            if isinstance(value, sp.Tuple)
            or (value.is_Number and (key not in self.scalars or str(key) in observed))
        )
        places = ", ".join(f"{{{place}}}" for place in range(len(terms)))
        record(Remark(f"The data now go in: {places}." if terms else "The data now go in.", terms))

    def bind(self, expr: sp.Expr) -> sp.Expr:
        """A formula in the model's symbols and statistics, with the values and the data put in."""
        return self.binder([expr])(expr)

    def binder(self, exprs: Iterable[sp.Expr]) -> Change:
        """`bind` for these expressions and their parts."""
        return binder(self._mapping(list(exprs)))

    def _mapping(self, exprs: list[sp.Expr]) -> Values:
        mapping = self.known_values | self._sizes
        for node in dict.fromkeys(node for expr in exprs for node in statistics_in(expr)):
            if (value := self._statistic(node)) is not None:
                mapping[node] = value
        for sample, data in zip(self.structure.samples, self.observed or (), strict=False):
            if data.tables and len(sample.limits) == 1:
                mapping |= self._loose_columns(sample, data, exprs, mapping)
        return mapping

    def _loose_columns(self, sample: Sample, data: Observed, exprs: list[sp.Expr], mapping: Values) -> Values:
        """Columns whose entries stand outside any statistic, as y[j] does in its own rate's posterior."""
        bases = {entry.base for entry in columns_of(self.structure, sample)}
        loose = [
            base
            for base in bases
            if base.name in data.tables[0].names and any(_is_loose(base, e, mapping) for e in exprs)
        ]
        if loose and (data.rows.weights is not None or data.rows.size > MAX_UNROLLED):
            error = DataError if data.rows.weights is not None else LimitError
            raise error(f"An answer written row by row needs at most {MAX_UNROLLED:,} rows and no weights.")
        return {
            base: Sequence(as_data(data.rows.column(base.name).tolist()), int(sample.limits[0][1]))
            for base in loose
        }

    def _statistic(self, node: sp.Expr) -> sp.Expr | None:
        """A statistic's value; None if it is not over the observed columns of one sample."""
        bases = {symbol.name for symbol in free(node) if isinstance(symbol, sp.IndexedBase)}
        pairs = zip(self.structure.samples, self.observed or (), strict=False)
        for sample, data in sorted(pairs, key=lambda pair: tuple(node.limits[0]) not in pair[0].limits):
            if data.count == 0 or len(sample.limits) != 1 or len(node.limits) != 1:
                continue
            columns = columns_of(self.structure, sample)
            given = data.tables[0].names if data.tables else [symbol.name for symbol in columns.values()]
            same_range = tuple(node.limits[0]) == sample.limits[0] or (
                bases and node.limits[0][0] == sample.limits[0][0]
            )
            if same_range and bases <= set(given) and node.atoms(sp.Indexed) <= columns.keys():
                return self._evaluate(separated(node, self.structure, sample), sample, data)
        return None

    def _evaluate(self, expr: sp.Expr, sample: Sample, data: Observed) -> sp.Expr:
        index, first, _ = sample.limits[0]
        known = self.scalars | self._sizes
        values = dict(known)
        for node in statistics_in(expr):
            inner = {part: self._statistic(part) for arg in node.args[:-1] for part in statistics_in(arg)}
            columns = known | inner | columns_of(self.structure, sample) | {index: sp.Symbol(index.name)}
            statistic = statistic_of(node, columns)
            others = {symbol.name for symbol in statistic.symbols} - {
                str(name) for name in (*columns.values(),)
            }
            if others and isinstance(node, Mean | Spread):
                values[node] = self._evaluate(as_sums(node), sample, data)
            else:
                value = data.value(statistic, sample.names[0], (index.name, int(first)))
                values[node] = as_bound(value) if statistic.is_extreme else value
        return substitute(expr, values)

    def answer(
        self, derive: Callable[[JointDensity], Solved], *, mass: bool = False
    ) -> tuple[Solved, JointDensity]:
        """What `derive` gives, with the values and the data in its law, and in its log mass if `mass`.

        A result in named families is derived once, in symbols. Any other may take a better form once
        the numbers are known, and a broken condition needs a reason, so those are derived again.
        """
        if self.observed is None and not self.values:
            joint = self.joint()
            return derive(joint), joint
        mixtures = [prior for prior in self.structure.priors if isinstance(prior, Mix)]
        # Bayes' rule over a few values reads best as arithmetic.
        if not any(len(law.components) > _LARGE_MIXTURE or (law.finite and recording()) for law in mixtures):
            with attempt() as steps:
                joint = self.joint()
                general = derive(joint)
                solved = (
                    self._bound(general, joint, mass)
                    if is_named(general.law) and not general.obstacle
                    else None
                )
            if solved is not None and still_holds(solved):
                record(*steps)
                return solved, joint
        # A matrix keeps the size that the rest of the question knows it by.
        joint = self._valued_joint() if self._dimensions else self.bound_joint()
        return self._bound(derive(joint), joint, mass), joint

    def _bound(self, solved: Solved, joint: JointDensity, mass: bool) -> Solved:
        conditions = (*solved.conditions, *joint.conditions)
        log_mass = solved.log_mass if mass or solved.empty or not is_named(solved.law) else sp.S.Zero
        exprs = [*solved.law.expressions, log_mass, *(each.gap for each in conditions)]
        mapping = self._mapping(exprs)
        bind = binder(mapping)
        for each in conditions:
            of_matrices = each.gap.has(sp.MatrixSymbol, *self._dimensions)
            if of_matrices and broken([Condition(bind(each.gap), each.strict)]):
                raise ImproperError(f"The integral diverges: {unmet(each)}.")
        bound = replace(solved, log_mass=log_mass, conditions=conditions, route=()).map(bind)
        if recording():
            shown = (log_mass, bound.log_mass) if mass else (solved.law, bound.law)
            parts = sp.Tuple(*([log_mass] if mass else solved.law.expressions))
            if shown[0] != shown[1]:
                record(
                    Binding(shown[0], tuple(pair for pair in mapping.items() if parts.has(pair[0])), shown[1])
                )
        return bound

    def density(self, solved: Solved, joint: JointDensity) -> Density:
        """The public density for an answer, which remembers the domains of the symbols left in it."""
        conditions = tuple(each for each in solved.conditions if free(each.gap))
        solved = replace(solved, law=with_labels(solved.law, self.labels)) if self.labels else solved
        if not solved.law.symbols:
            return Density.of(solved.law, context=self.structure.symbols)
        sizes = {key: value for key, value in self.known_values.items() if key in self._dimensions}
        put = binder(self.scalars | self._sizes | sizes)
        known = (Condition(put(fact.gap), fact.strict) for fact in joint.facts.known)
        own = {axis.key for axis in solved.law.axes}
        facts = Facts(integers=joint.facts.integers).assume(
            *(fact for fact in known if own.isdisjoint(free(fact.gap)))
        )
        conditions = essential(conditions, facts)
        return Density.of(solved.law, facts, conditions, context=self.structure.symbols)


def _is_loose(base: sp.IndexedBase, expr: sp.Basic, bound: Values) -> bool:
    if base not in free(expr) or expr in bound:
        return False
    return expr == base or any(_is_loose(base, arg, bound) for arg in expr.args)
