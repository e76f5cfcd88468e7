"""Ranking several models of the same data, and averaging over them."""

from __future__ import annotations

import html
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import sympy as sp

from symbayes.algebra.entry import as_scalar
from symbayes.algebra.facts import Condition
from symbayes.algebra.logs import plain_log
from symbayes.algebra.results import exponentiate, merge_logs, present
from symbayes.algebra.special import LogSumExp
from symbayes.algebra.symbols import free, listing
from symbayes.derivation.recorder import record, recording
from symbayes.derivation.steps import Equation, Heading, Label
from symbayes.distributions import Density, Mixture
from symbayes.errors import DataError, ModelError, SymbayesError, suggestion
from symbayes.inference.unwrap import state_of
from symbayes.integration.binding import binder, broken
from symbayes.plotting.charts import bars, require_numbers
from symbayes.printing.names import latex_text
from symbayes.printing.objects import latex
from symbayes.selection.criteria import Criterion
from symbayes.selection.factors import proper_log_evidence
from symbayes.selection.same_data import require_same_data

_DIGITS = 30


@dataclass(frozen=True)
class _Measure:
    """`to_log` times the value is larger for a better model, and is a log evidence if `probable`."""

    heading: str
    of: Callable[[Any, Any], sp.Expr | Criterion]
    to_log: sp.Expr = -sp.S.Half
    probable: bool = False


_MEASURES = {
    "evidence": _Measure("log evidence", lambda m, name: proper_log_evidence(m.state, name), sp.S.One, True),
    "laplace": _Measure("Laplace log evidence", lambda m, _: m.laplace().log_evidence, sp.S.One, True),
    "bic": _Measure("BIC", lambda m, _: m.bic(), probable=True),
    "aic": _Measure("AIC", lambda m, _: m.aic()),
    "dic": _Measure("DIC", lambda m, _: m.dic()),
    "waic": _Measure("WAIC", lambda m, _: m.waic()),
    "loo": _Measure("LOO", lambda m, _: m.loo()),
}


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """Models ranked `by` one measure. It prints as a table, with the best model first."""

    by: str
    models: Mapping[Any, Any]
    _results: Mapping[Any, sp.Expr | Criterion]
    _log_prior: Mapping[Any, sp.Expr]

    @cached_property
    def values(self) -> dict[Any, sp.Expr]:
        """Each model's log evidence, or its criterion on the deviance scale."""
        return {name: present(getattr(result, "value", result)) for name, result in self._results.items()}

    @cached_property
    def _logs(self) -> dict[Any, sp.Expr]:
        """Larger for a better model: the log posterior probability up to a constant, where there is one."""
        to_log = _MEASURES[self.by].to_log
        return {
            name: to_log * getattr(result, "value", result) + self._log_prior[name]
            for name, result in self._results.items()
        }

    @cached_property
    def _numbers(self) -> dict[Any, sp.Expr] | None:
        symbolic = any(map(free, self._logs.values()))
        return None if symbolic else {name: log.evalf(_DIGITS) for name, log in self._logs.items()}

    @cached_property
    def _ranking(self) -> list[Any]:
        numbers = self._numbers
        return sorted(numbers, key=numbers.__getitem__, reverse=True) if numbers else list(self._logs)

    @property
    def best(self) -> Any:
        """The name of the most probable model, or of that with the lowest criterion; the first at a tie."""
        if self._numbers is None:
            raise ModelError(
                f"Which is best depends on {listing(free(sp.Tuple(*self._logs.values())))}. Give them values."
            )
        return self._ranking[0]

    @cached_property
    def _probabilities(self) -> dict[Any, sp.Expr]:
        if self._numbers is None:
            total = LogSumExp(*self._logs.values())
            return {name: exponentiate(merge_logs(log) - total) for name, log in self._logs.items()}
        top = self._logs[self.best]
        exact = not any(log.has(sp.Float) for log in self._logs.values())
        odds = {name: exponentiate(log - top) for name, log in self._logs.items()} if exact else {}
        if not odds or not all(each.is_Rational for each in odds.values()):
            odds = {name: sp.exp(log - self._numbers[self.best]) for name, log in self._numbers.items()}
        total = sp.Add(*odds.values())
        return {name: each / total for name, each in odds.items()}

    @property
    def probabilities(self) -> dict[Any, sp.Expr] | None:
        """P(model | data), in proportion to prior times evidence; None for a predictive criterion."""
        if not _MEASURES[self.by].probable:
            return None
        return {name: present(each) for name, each in self._probabilities.items()}

    def predictive(self, density: Any = None) -> Density:
        """The model-averaged predictive: the sum of P(model | data) p(new | data, model).

        `density` goes to each model's `predictive`; a mapping gives each model its own, such as its row.
        """
        if not _MEASURES[self.by].probable:
            raise ModelError(
                f'Averaging needs probabilities, which {self.by} does not give. Use by="evidence".'
            )
        each = _by_name(density, self.models, "predictive") if isinstance(density, Mapping) else None
        parts = [
            (weight, self.models[name].predictive(each[name] if each else density))
            for name, weight in self._probabilities.items()
            if weight != 0
        ]
        variables = parts[0][1].variables
        return Mixture((weight, _renamed(part, variables)) for weight, part in parts)

    def _table(self, text: Callable[[str], str], formula: Callable[[sp.Expr], str]) -> list[list[str]]:
        measure, lead = _MEASURES[self.by], self.values[self._ranking[0]]
        criteria = {name: each for name, each in self._results.items() if isinstance(each, Criterion)}
        columns: dict[str, tuple[Mapping[Any, Any], str]] = {measure.heading: (self.values, ".3f")}
        if self._numbers and lead.is_finite is not False:
            columns["difference"] = {name: value - lead for name, value in self.values.items()}, ".3f"
        if criteria:
            columns["penalty"] = {name: each.penalty for name, each in criteria.items()}, ".3f"
        if any(each.monte_carlo_error for each in criteria.values()):
            columns["Monte Carlo error"] = (
                {n: each.monte_carlo_error or 0 for n, each in criteria.items()},
                ".2g",
            )
        if len(set(self._log_prior.values())) > 1:
            columns["prior"] = {name: sp.exp(log) for name, log in self._log_prior.items()}, ".4g"
        if measure.probable and self._numbers:
            columns["probability"] = self._probabilities, ".4g"

        def cell(value: Any, form: str) -> str:
            return (
                formula(value) if isinstance(value, sp.Basic) and free(value) else format(float(value), form)
            )

        rows = [
            [text(str(name)), *(cell(v[name], form) for v, form in columns.values())]
            for name in self._ranking
        ]
        return [["model", *columns], *rows]

    def __repr__(self) -> str:
        table = self._table(lambda name: " ".join(name.split()), str)
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])] for name, *cells in table)
        return "\n".join("  ".join(line) for line in lines)

    def latex(self) -> str:
        """The table as a LaTeX `tabular`, which needs no package."""
        head, *rows = self._table(latex_text, latex)
        lines = [
            " & ".join([f"{{{name}}}", *(f"${_with_power(cell)}$" for cell in cells)]) + r" \\"
            for name, *cells in rows
        ]
        start = rf"\begin{{tabular}}{{l{'r' * (len(head) - 1)}}}"
        return "\n".join(
            [start, r"\hline", " & ".join(head) + r" \\", r"\hline", *lines, r"\hline", r"\end{tabular}"]
        )

    def _repr_html_(self) -> str:
        head, *rows = self._table(str, str)
        lines = [
            "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"
            for tag, cells in (("th", head), *(("td", row) for row in rows))
        ]
        # These classes stop MathJax from reading dollar signs in a name.
        return "\n".join(['<table class="tex2jax_ignore mathjax_ignore">', *lines, "</table>"])

    def plot(self, ax: Any = None) -> Any:
        """Bars of the probabilities, or of each criterion's excess over the best; gives the axes."""
        require_numbers(free(sp.Tuple(*self._logs.values())))
        names, measure = list(self.models), _MEASURES[self.by]
        heights = self.probabilities or {name: self.values[name] - self.values[self.best] for name in names}
        label = "posterior probability" if measure.probable else f"{measure.heading} above the best"
        return bars(list(map(str, names)), [float(heights[name]) for name in names], label, ax)


def _with_power(cell: str) -> str:
    digits, _, power = cell.partition("e")
    is_number = power[1:].isdigit() and digits.lstrip("-").replace(".", "").isdigit()
    return (
        rf"{digits} \times 10^{{{int(power)}}}"
        if is_number
        else cell.replace("inf", r"\infty", cell.endswith("inf"))
    )


def _renamed(density: Density, variables: tuple[sp.Expr, ...]) -> Density:
    names = dict(zip(density.variables, variables, strict=True))
    return density if density.variables == variables else density._like(density.law.map(binder(names)))


def _by_name(given: Any, models: Mapping[Any, Any], subject: str) -> Mapping[Any, Any]:
    if not isinstance(given, Mapping) or given.keys() != models.keys():
        raise ModelError(f"The {subject} needs one entry for each model, by name: {listing(models)}.")
    return given


def _log_prior(prior: Any, models: Mapping[Any, Any], by: str) -> dict[Any, sp.Expr]:
    if prior is None:
        return dict.fromkeys(models, sp.S.Zero)
    if not _MEASURES[by].probable:
        raise ModelError(f"{_MEASURES[by].heading} gives no probabilities, so it takes no prior.")
    weights = {name: as_scalar(weight) for name, weight in _by_name(prior, models, "prior").items()}
    total = sp.Add(*weights.values())
    if total.is_infinite or broken(
        [Condition(total), *(Condition(w, strict=False) for w in weights.values())]
    ):
        raise ModelError("The prior's weights must be finite, not negative and not all 0.")
    return {name: plain_log(weight / total) for name, weight in weights.items()}


def compare(
    models: Mapping[Any, Any], prior: Mapping[Any, Any] | None = None, by: str = "evidence"
) -> Comparison:
    """Rank models of the same data. P(model | data) is in proportion to `prior` weight times evidence.

    `by` may also be "laplace" or "bic", which approximate the evidence, or "aic", "dic", "waic" or "loo",
    which estimate predictive accuracy and give no probabilities.

    >>> poisson = sb.Model("x ~ Poisson(rate=r)", "r ~ Gamma(shape=2, rate=1)").observe([2, 0, 3, 1])
    >>> geometric = sb.Model("x ~ Geometric(p=p, start=0)", "p ~ Flat()").observe([2, 0, 3, 1])
    >>> sb.compare({"Poisson": poisson, "geometric": geometric})
    model      log evidence  difference  probability
    Poisson          -6.835       0.000       0.7129
    geometric        -7.745      -0.910       0.2871
    """
    if not isinstance(models, Mapping) or not models:
        raise ModelError("compare takes a mapping from each model's name to the model.")
    by = str(by).lower()
    if by not in _MEASURES:
        raise ModelError(f"by is one of {', '.join(_MEASURES)}, not {by!r}.{suggestion(by, _MEASURES)}")
    log_prior = _log_prior(prior, models, by)
    require_same_data({name: state_of(model) for name, model in models.items()})
    results = {}
    for number, (name, model) in enumerate(models.items(), 1):
        record(Heading(f"Model {number}: {{0}}", (sp.Symbol(str(name)),)))
        try:
            results[name] = _MEASURES[by].of(model, name)
        except SymbayesError as error:
            error.add_note(f"This is about the model {name}.")
            raise
    comparison = Comparison(by, dict(models), results, log_prior)
    if all(log == -sp.oo for log in comparison._logs.values()):
        raise DataError("The data are impossible under every model that has prior weight.")
    if _MEASURES[by].probable and recording():
        record(Heading("Posterior probabilities"))
        for name, probability in comparison._probabilities.items():
            label = Label("P", (sp.Symbol(str(name)),), (sp.Symbol("data"),))
            record(Equation(label, None, probability, "prior times evidence, over the total of those"))
    return comparison
