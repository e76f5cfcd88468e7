"""What can be worked out about a reduction before any data are seen."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import sympy as sp

from symbayes.data.block import as_polynomial
from symbayes.data.statistic import COUNT, Check, Statistic
from symbayes.data.table import WEIGHTS
from symbayes.errors import DataError


@dataclass(frozen=True)
class Job:
    """One statistic. `weighted` has the row weights multiplied in; `unknowns` are its other symbols."""

    statistic: Statistic
    weighted: Statistic
    names: tuple[str, ...]
    inputs: tuple[str, ...]
    unknowns: tuple[sp.Basic, ...]
    polynomials: tuple[Any, ...] | None


@dataclass(frozen=True)
class Plan:
    """`summed` are the columns whose sums would show a NaN, which saves searching them for one."""

    jobs: tuple[Job, ...]
    checks: tuple[Check, ...]
    summed: frozenset[str] = frozenset()
    whole_weights: bool = False
    floats_only: bool = False


@lru_cache(maxsize=256)
def make_plan(statistics: tuple[Statistic, ...], checks: tuple[Check, ...], keys: tuple[str, ...]) -> Plan:
    columns = {sp.Symbol(name) for name in keys}
    decidable = tuple(check for check in checks if check.expr.free_symbols <= columns)
    wanted = dict.fromkeys((COUNT, *statistics))
    needed = [s for s in wanted if not (s.kind == "mean" and replace(s, kind="spread") in wanted)]
    jobs = tuple(_job(statistic, columns) for statistic in needed)
    summed = {job.weighted.value for job in jobs if job.weighted.weight == 1 and not job.weighted.is_extreme}
    unchecked = columns.difference(*(check.expr.free_symbols for check in decidable))
    return Plan(jobs, decidable, frozenset(map(str, summed & unchecked)))


def _job(statistic: Statistic, columns: set[sp.Symbol]) -> Job:
    weighted = statistic
    if sp.Symbol(WEIGHTS) in columns and not statistic.is_extreme:
        weighted = replace(statistic, weight=statistic.weight * sp.Symbol(WEIGHTS))
    names, inputs = (tuple(sorted(map(str, s.symbols & columns))) for s in (statistic, weighted))
    unknowns = tuple(sorted(statistic.symbols - columns, key=str))
    parts = weighted.summands or (weighted.value, weighted.weight)
    polynomials = (None,) if unknowns else tuple(map(as_polynomial, parts))
    return Job(statistic, weighted, names, inputs, unknowns, None if None in polynomials else polynomials)


def require_fixed_size(plan: Plan) -> None:
    for job in plan.jobs:
        if job.unknowns:
            raise DataError(
                f"This model has no summary of fixed size: it needs {job.statistic}, which depends on "
                f"{', '.join(map(str, job.unknowns))}. Observe the rows themselves."
            )
