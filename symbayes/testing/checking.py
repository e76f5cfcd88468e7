"""Cross-checks of other people's code against a formula."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any

import numpy as np

from symbayes.errors import ModelError
from symbayes.testing.diagnosis import diagnose
from symbayes.testing.domains import Size
from symbayes.testing.trials import Comparison, Trial, simplest

_ORDINARY, _EXTREME = 60, 70  # inputs tried: ordinary ones, and then as many again of each extreme


@dataclass(frozen=True)
class Report:
    """The outcome of `check`: true if the function and the formula agree.

    `worst` holds the simplest failing input by name, or the least accurate one if none fails. `error`,
    `got` and `expected` are at that input.
    """

    passed: bool
    worst: dict[str, Any]
    error: float
    got: Any
    expected: Any
    diagnosis: str
    tried: int

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        if self.passed:
            return f"The function agrees with the formula at {self.tried} inputs."
        where = ", ".join(f"{name}={np.asarray(value).tolist()}" for name, value in self.worst.items())
        got, expected = (", ".join(f"{v:.10g}" for v in np.ravel(each)) for each in (self.got, self.expected))
        return f"Mismatch at {where}: got {got}, expected {expected}.\n{self.diagnosis}"


def _trials(comparison: Comparison, random: Random, size: Size, count: int, longest: int = 6) -> list[Trial]:
    points = [point for _ in range(count) if (point := comparison.draw(random, size, longest)) is not None]
    return [trial for trial in map(comparison.run, points) if trial]


def check(
    function: Callable[..., Any],
    args: Any,
    expr: Any,
    domain: Any = None,
    tolerance: float = 1e-9,
    seed: int = 0,
) -> Report:
    """Compare `function(*args)` with a formula, or with a density's log, across a domain.

    The inputs are ordinary, large, small and near the edges. The error is |got - true| / max(1, |true|) for
    a log quantity, and relative for any other. `domain` is a model, a density, or a mapping from argument
    to `(lower, upper)`; the default comes from the density, or from the formula and its symbols.

    >>> from scipy import stats
    >>> density = sb.Gamma("x", shape="a", rate="b")
    >>> bool(sb.check(lambda x, a, b: stats.gamma.logpdf(x, a, scale=1 / b), ["x", "a", "b"], density))
    True
    >>> sb.check(lambda x, a, b: stats.gamma.logpdf(x, a, scale=b), ["x", "a", "b"], density).diagnosis[:46]
    'The function uses 1/b where the formula has b:'
    """
    if not callable(function):
        raise ModelError(
            f"The first argument is the function to check, but it is a {type(function).__name__}."
        )
    if not 0 < tolerance < math.inf:
        raise ModelError(f"The tolerance must be a positive number, not {tolerance}.")
    comparison, random = Comparison(function, args, expr, domain, tolerance), Random(int(seed))
    comparison.choose_calling([trial.point for trial in _trials(comparison, random, "ordinary", 5)])
    ordinary = _trials(comparison, random, "ordinary", _ORDINARY)
    if len(ordinary) < _ORDINARY // 6:
        raise ModelError(
            "The formula has a finite value at too few inputs in the domain. Give a narrower `domain`."
        )
    trials = ordinary + _trials(comparison, random, "ordinary", 3, longest=1)
    if not any(map(comparison.fails, trials)):
        trials += _trials(comparison, random, "small", _EXTREME) + _trials(
            comparison, random, "large", _EXTREME
        )
    failures = [trial for trial in trials if comparison.fails(trial)]
    if any(map(comparison.fails, ordinary)):
        worst = min(
            failures, key=lambda trial: (sum(map(np.size, trial.point.values())), -min(trial.error, 1))
        )
    else:
        worst = max(trials, key=lambda trial: trial.error)
    if failures:
        worst = simplest(comparison, worst)
    diagnosis = diagnose(comparison, trials[: len(ordinary) + 3], worst) if failures else ""
    got, expected = (values.item() if values.size == 1 else values for values in (worst.got, worst.expected))
    return Report(
        not failures, comparison.inputs(worst.point), worst.error, got, expected, diagnosis, len(trials)
    )


def assert_matches(
    function: Callable[..., Any],
    args: Any,
    expr: Any,
    domain: Any = None,
    tolerance: float = 1e-9,
    seed: int = 0,
) -> None:
    """`check`, as an assertion whose message has the failing input and the diagnosis.

    >>> from symbayes.testing import assert_matches
    >>> a, b = sp.symbols("a b", positive=True)
    >>> assert_matches(lambda a, b: a / (a + b), [a, b], a / (a + b))
    """
    __tracebackhide__ = True
    if not (report := check(function, args, expr, domain, tolerance, seed)):
        raise AssertionError(repr(report))
