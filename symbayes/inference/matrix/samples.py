"""Which samples are summarised by matrices, and the symbols for those summaries."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import takewhile
from typing import Any

import sympy as sp

from symbayes.algebra.facts import Condition
from symbayes.algebra.logs import refine
from symbayes.algebra.matrix.entrywise import Least
from symbayes.algebra.matrix.nodes import LeastPivot
from symbayes.algebra.matrix.products import core, is_identity, scale, split, terms
from symbayes.algebra.symbols import free, free_in, fresh_name
from symbayes.derivation.steps import Remark
from symbayes.errors import NoClosedFormError
from symbayes.integration.laws import Law
from symbayes.integration.matrix.laws import MatrixMember, Statistics


def is_summarised(law: Law) -> bool:
    """Whether observations are known by matrices. A law that is written out is otherwise like any other."""
    if not isinstance(law, MatrixMember) or law.variable.has(sp.Indexed):
        return False
    if not law.symbols.isdisjoint(
        index for each in sp.Tuple(*law.values).atoms(sp.Indexed) for index in each.indices
    ):
        if law.is_explicit:
            return False
        raise NoClosedFormError(
            f"The parameters of {law.variable} differ from row to row. Write it with tuples of symbols, "
            "or stack the rows into one vector."
        )
    return not law.is_explicit or (law.rule.kind == "real" and law.rule.log_sample is not None)


def statistics_of(law: MatrixMember, n: sp.Expr) -> Statistics:
    """x_mean and x_scatter, for a sample of x; x_counts for outcomes. A tuple's name is its symbols' stem."""
    names = [axis.key.name for axis in law.axes]
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    stem = "".join(letters[0] for letters in shared).rstrip("_") or "".join(names)

    def name(suffix: str) -> str:
        return fresh_name([f"{stem}_{suffix}"], law.symbols)

    mean = sp.MatrixSymbol(name("mean"), law.size, 1)
    total = sp.MatrixSymbol(name("counts"), law.size, 1) if law.rule.labelled else scale(n, mean)
    scatter = sp.MatrixSymbol(name("scatter"), law.size, law.size)
    return Statistics(n, mean, scatter, total, sp.Symbol(name("log_factorials")))


def _count(limits: Any) -> sp.Expr:
    ((_, first, last),) = limits
    return last - first + 1


def sample_statistics(sample: Any) -> Statistics | None:
    repeated = sample.limits and is_summarised(sample.row)
    return statistics_of(sample.row, _count(sample.limits)) if repeated else None


def log_likelihood(sample: Any) -> sp.Expr:
    """Of a whole sample that `is_summarised`."""
    law: MatrixMember = sample.row
    if (statistics := sample_statistics(sample)) is None:
        return law.log_form
    if law.rule.log_sample is None:
        raise NoClosedFormError(
            f"A sample from {law.rule.__name__} has no summary by matrices. Pass n=1 for one observation."
        )
    return refine(law.rule.log_sample(statistics, **law.parameters), law.facts)


def statistic_symbols(samples: Iterable[Any]) -> frozenset[sp.Basic]:
    repeated = [each for each in samples if sample_statistics(each) and each.row.rule.log_sample]
    return frozenset().union(
        *(free(log_likelihood(each)) & free_in(sample_statistics(each)[1:]) for each in repeated)  # type: ignore[index]
    )


def explain_statistics(sample: Any) -> list[Remark]:
    """What the symbols in the sample's likelihood stand for."""
    if (own := sample_statistics(sample)) is None:
        return []
    meanings = {
        own.mean: "the mean of the observed vectors",
        own.scatter: "the sum of the outer products of their deviations from that mean",
        own.total: "the number of times that each outcome came up",
        own.log_factorials: "the sum of the log factorials of all their entries",
    }
    used = [symbol for symbol in meanings if symbol in statistic_symbols([sample])]
    words = ", and ".join(f"{{{k}}} is {meanings[symbol]}" for k, symbol in enumerate(used))
    return [Remark(f"Here {words}.", tuple(used))]


def statistic_facts(sample: Any) -> list[Condition]:
    if (statistics := sample_statistics(sample)) is None:
        return []
    counts = sample.row.rule.kind == "counts"
    gap = Least.of(core(statistics.total)[1]) if counts else LeastPivot.of(statistics.scatter)
    return [Condition(gap, strict=False)]


def column_labels(law: Law, values: Mapping[sp.Basic, Any]) -> dict[str, tuple[str, ...]]:
    """The names of X's columns, for the entries of each beta in a mean X*beta."""
    assert isinstance(law, MatrixMember)
    return {str(word[1]): values[word[0]].names for _, word in terms(law.values[0]) if len(word) == 2}


def design_of(law: Law) -> list[sp.MatrixSymbol] | None:
    """The matrices that have a row for each entry of y, where those entries are independent normals.

    Such a model needs only the cross products of their columns and of y.
    """
    if not isinstance(law, MatrixMember) or not law.variable.is_Matrix or not law.size.is_Symbol:
        return None
    if list(law.parameters) != ["mean", "covariance"] or not is_identity(core(law.values[1])[1]):
        return None
    words = [word for _, word in terms(law.values[0])]
    firsts = list(dict.fromkeys(word[0] for word in words))
    others = free_in([split(law.values[1])[0], *(letter for word in words for letter in word[1:])])
    plain = all(isinstance(first, sp.MatrixSymbol) and first.cols != law.size for first in firsts)
    return firsts if plain and others.isdisjoint(firsts) and any(word[1:] for word in words) else None
