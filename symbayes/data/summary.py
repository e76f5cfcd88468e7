"""`Summary`: the statistics of a sample, typed in or computed, which merge with `+`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import sympy as sp

from symbayes.data.feasibility import require_allowed, require_possible
from symbayes.data.ledger import Ledger
from symbayes.data.reported import UNNAMED, reported_totals
from symbayes.data.statistic import COUNT, Check, Statistic
from symbayes.data.totals import Totals
from symbayes.errors import DataError


@dataclass(frozen=True, init=False, repr=False)
class Summary:
    """A sample known by its statistics, which `Model.observe` takes in place of the rows.

    `sample_sd` is sqrt(sum((x - mean)**2) / (n - 1)), and `sums` maps expressions in the data to their
    totals. The attributes of the same names give whatever follows from what is held, and None otherwise.
    Summaries merge with `+`, exactly and in any order, keeping the statistics that both have.

    >>> both = sb.Summary(n=3, mean=2, sample_sd=1) + sb.Summary(n=2, sum=9, sample_sd=3)
    >>> both.n, both.mean, both.sample_sd**2
    (5, 3, 37/8)
    """

    _ledger: Ledger
    _passed: frozenset[Check] = field(compare=False)

    def __init__(
        self,
        *,
        n: Any = None,
        mean: Any = None,
        sample_sd: Any = None,
        sum: Any = None,
        min: Any = None,
        max: Any = None,
        sums: Mapping[Any, Any] | None = None,
    ) -> None:
        fields = {"n": n, "mean": mean, "sample_sd": sample_sd, "sum": sum, "min": min, "max": max}
        self._fill(Ledger(reported_totals(fields, sums), UNNAMED), frozenset())
        require_possible(self._ledger)

    @classmethod
    def of(cls, held: dict[Statistic, Totals], variable: str | None, passed: frozenset[Check]) -> Summary:
        """The summary of rows that have passed the given checks."""
        return cls.__new__(cls)._fill(Ledger(held, sp.Symbol(variable) if variable else UNNAMED), passed)

    def _fill(self, ledger: Ledger, passed: frozenset[Check]) -> Summary:
        self.__dict__.update(_ledger=ledger, _passed=passed)
        return self

    def value(self, statistic: Statistic, variable: str) -> sp.Expr:
        """Any statistic that follows from those held. `variable` is the column of the unnamed fields."""
        totals = self._ledger.named(sp.Symbol(variable)).find(statistic)
        if totals is None:
            own = self._ledger.variable
            mismatch = "" if own in (UNNAMED, sp.Symbol(variable)) else f", a summary of {own}"
            raise DataError(
                f"The answer needs {statistic}, which does not follow from {self!r}{mismatch}. "
                f"Add {_field_for(statistic, variable)} to the summary, or observe the rows themselves."
            )
        return totals.result(statistic.kind)

    def validate(self, checks: Iterable[Check], variable: str) -> Summary:
        """Refuse a summary of rows that cannot all pass the checks.

        Returns it with `variable` named, and with totals of counts that were floats made exact.
        """
        ledger = self._ledger.named(sp.Symbol(variable))
        if ledger is not self._ledger:
            require_possible(ledger)
        ledger = require_allowed(ledger, [check for check in checks if check not in self._passed])
        return Summary.__new__(Summary)._fill(ledger, self._passed)

    @property
    def n(self) -> sp.Expr:
        return self._ledger.held[COUNT].result("sum")

    @property
    def mean(self) -> sp.Expr | None:
        return self._field("mean")

    @property
    def sample_sd(self) -> sp.Expr | None:
        spread = self._field("spread")
        return None if spread is None or (self.n - 1).is_nonpositive else sp.sqrt(spread / (self.n - 1))

    @property
    def sum(self) -> sp.Expr | None:
        return self._field("sum")

    @property
    def min(self) -> sp.Expr | None:
        return self._field("min")

    @property
    def max(self) -> sp.Expr | None:
        return self._field("max")

    @property
    def sums(self) -> dict[sp.Expr, sp.Expr]:
        """The totals held of expressions other than the variable itself."""
        ledger = self._ledger
        own = {Statistic(kind, ledger.variable) for kind in ("sum", "mean", "spread")}
        others = {summand for statistic in ledger.held.keys() - own for summand in statistic.summands}
        known = ledger.sums()
        return {key: known[key].result("sum") for key in sorted(others - {1}, key=sp.default_sort_key)}

    def _field(self, kind: str) -> sp.Expr | None:
        if kind != "sum" and self.n == 0:
            return None
        totals = self._ledger.find(Statistic(kind, self._ledger.variable))
        return None if totals is None else totals.result(kind)

    def __add__(self, other: Summary) -> Summary:
        if not isinstance(other, Summary):
            return NotImplemented
        return Summary.__new__(Summary)._fill(self._ledger.merge(other._ledger), self._passed & other._passed)

    def __radd__(self, other: object) -> Summary:
        # The built-in sum() starts from 0.
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __repr__(self) -> str:
        fields = {name: getattr(self, name) for name in ("n", "mean", "sample_sd", "min", "max")}
        parts = [f"{name}={_shown(value)}" for name, value in fields.items() if value is not None]
        if sums := self.sums:
            parts.append("sums={" + ", ".join(f"{key}: {_shown(value)}" for key, value in sums.items()) + "}")
        return f"Summary({', '.join(parts)})"


def _shown(value: sp.Expr) -> str:
    return repr(float(value)) if value.is_Float else str(value)


def _field_for(statistic: Statistic, variable: str) -> str:
    if statistic == Statistic(statistic.kind, sp.Symbol(variable)):
        return {"spread": "sample_sd"}.get(statistic.kind, statistic.kind) + "=..."
    entries = ", ".join(f"{summand}: ..." for summand in statistic.summands if summand != 1)
    return f"sums={{{entries}}}" if entries else "it"
