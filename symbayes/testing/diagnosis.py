"""Names the usual causes of a mismatch, by testing each one against the trials."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from itertools import combinations
from operator import itemgetter

import numpy as np

from symbayes.testing.domains import Point
from symbayes.testing.trials import Comparison, Trial

_AGREE = 1e-7
_ENOUGH = 5  # trials that a cause must explain
_SD = "a standard deviation (sd) and a variance are confused"
_RATE = "a rate and a scale, or a precision and a variance, are confused"
_MISREADINGS: tuple[tuple[str, Callable, str], ...] = (
    ("1/{}", lambda v: 1 / v, _RATE),
    ("{}**2", lambda v: v**2, _SD),
    ("sqrt({})", np.sqrt, _SD),
    ("1/{}**2", lambda v: 1 / v**2, "a standard deviation (sd) and a precision are confused"),
    ("1/sqrt({})", lambda v: 1 / np.sqrt(v), "a standard deviation (sd) and a precision are confused"),
    ("{} + 1", lambda v: v + 1, "it is off by one"),
    ("{} - 1", lambda v: v - 1, "it is off by one"),
    ("1 - {}", lambda v: 1 - v, "a probability and its complement are confused"),
    ("-{}", lambda v: -v, "a sign is wrong"),
    ("log({})", np.log, "a value and its log are confused"),
    ("exp({})", np.exp, "a value and its log are confused"),
)
_LOG_TAU = math.log(2 * math.pi)
_CONSTANTS = {"": 1.0, "log(2*pi)": _LOG_TAU, "log(2)": math.log(2), "log(pi)": math.log(math.pi),
              "pi": math.pi, "sqrt(2*pi)": math.sqrt(2 * math.pi), "sqrt(2)": math.sqrt(2)}  # fmt: skip


def _constant_text(value: float) -> str:
    for name, constant in _CONSTANTS.items():
        ratio = Fraction(value / constant).limit_denominator(4)
        if name and 0 < abs(ratio) <= 4 and math.isclose(ratio * constant, value, rel_tol=1e-8):
            return f"{value:.6g}, which is {'' if ratio == 1 else f'{ratio} * '}{name}"
    return f"{value:.10g}"


def _close(first: np.ndarray, second: np.ndarray, scale: np.ndarray | float = 0) -> bool:
    """Whether two lists agree wherever both have values, and that is often enough."""
    both = np.isfinite(first) & np.isfinite(second)
    slack = _AGREE * np.maximum(np.abs(first), scale)
    return both.sum() >= _ENOUGH and bool(np.all((np.abs(first - second) <= slack)[both]))


def _swapped(a: str, b: str, inputs: Point) -> Point:
    return {a: inputs[b], b: inputs[a]}


def _changed(names: list[str], change: Callable, inputs: Point) -> Point:
    return {name: change(np.float64(inputs[name])) for name in names}


class _Evidence:
    """The trials at ordinary inputs, for the one result that is most often wrong."""

    def __init__(self, comparison: Comparison, trials: Sequence[Trial]) -> None:
        self.comparison, self.trials = comparison, trials
        self.inputs = [comparison.inputs(trial.point) for trial in trials]
        wrong = sum(comparison.errors(trial.got, trial.expected) > comparison.tolerance for trial in trials)
        self.place = int(np.argmax(wrong))
        self.results = np.array([trial.expected for trial in trials])
        self.got = np.array([trial.got[self.place] for trial in trials])
        self.expected = self.results[:, self.place]

    def explained_by(self, change: Callable[[Point], Point]) -> bool:
        values = (self.comparison.expected(inputs | change(inputs)) for inputs in self.inputs)
        return _close(
            self.got, np.array([np.nan if value is None else value[self.place] for value in values])
        )

    def constants(self) -> Iterator[str]:
        got, expected = self.got, self.expected
        offset, factor = np.nanmedian(got - expected), np.nanmedian(got / expected)
        if abs(offset) > _AGREE * np.median(np.abs(expected)) and _close(got, expected + offset, abs(offset)):
            cause = ": it is off by one" if math.isclose(abs(offset), 1, rel_tol=1e-6) else ""
            yield f"differs from the formula by a constant offset of {_constant_text(offset)}{cause}"
        if factor and abs(factor - 1) > 10 * _AGREE and _close(got, expected * factor):
            cause = ": the sign is wrong" if math.isclose(factor, -1, rel_tol=1e-6) else ""
            yield f"differs from the formula by a constant factor of {_constant_text(factor)}{cause}"

    def misread_arguments(self) -> Iterator[str]:
        first = self.inputs[0]
        for a, b in combinations(first, 2):
            if np.ndim(first[a]) == np.ndim(first[b]) and self.explained_by(partial(_swapped, a, b)):
                yield f"has the arguments {a} and {b} swapped"
        for pattern, change, cause in _MISREADINGS:
            for name in first:
                if self.explained_by(partial(_changed, [name], change)):
                    yield f"uses {pattern.format(name)} where the formula has {name}: {cause}"

    def misread_result(self) -> Iterator[str]:
        for other, values in enumerate(self.results.T):
            if other != self.place and _close(self.got, values):
                yield f"has it swapped with result {other + 1}"
        for pattern, change, cause in _MISREADINGS:
            if _close(self.got, change(self.expected)):
                yield f"returns {pattern.format('f')} where the formula is f: {cause}"

    def miscounted_data(self) -> Iterator[str]:
        arrays = [name for name, value in self.inputs[0].items() if np.ndim(value)]
        if not arrays:
            return
        n = np.array([len(inputs[arrays[0]]) for inputs in self.inputs], float)
        for word, step in (("n - 1", -1), ("n + 1", 1)):
            if any(_close(self.got, self.expected * (1 + step / n) ** power) for power in (1, -1, 0.5, -0.5)):
                yield f"confuses n with {word}: it is off by one"
        for word, part in (("first", slice(1, None)), ("last", slice(-1))):
            if self.explained_by(partial(_changed, arrays, itemgetter(part))):
                yield f"leaves out the {word} observation: it is off by one"

    def missing_part(self) -> Iterator[str]:
        """A wrong term or factor in which some of the arguments play no part."""
        for word, residual in (("term", np.subtract), ("factor", np.divide)):
            involved = [name for name in self.inputs[0] if self._moves(name, residual)]
            if 0 < len(involved) < len(self.inputs[0]):
                yield f"differs from the formula by a {word} that depends only on {', '.join(involved)}"

    def _moves(self, name: str, residual: Callable) -> bool:
        pairs = []
        for trial, other in combinations(self.trials[:8], 2):
            if name in trial.point and self.comparison.domain.holds(
                point := trial.point | {name: other.point[name]}
            ):
                pairs += [(trial, moved)] if (moved := self.comparison.run(point)) else []
        before, after = (
            np.array([residual(pair[side].got, pair[side].expected)[self.place] for pair in pairs])
            for side in (0, 1)
        )
        return not _close(before, after, 1e-3)


def _values(trial: Trial, comparison: Comparison) -> np.ndarray:
    return np.concatenate([[], *map(np.ravel, comparison.inputs(trial.point).values())])


def _is_tame(trial: Trial, comparison: Comparison) -> bool:
    sizes = np.abs(_values(trial, comparison))
    return bool(np.all((sizes == 0) | ((sizes > 1e-3) & (sizes < 1e3))))


def _only_at_negatives(comparison: Comparison, trials: Sequence[Trial]) -> bool:
    others = [trial for trial in trials if np.all(_values(trial, comparison) >= 0)]
    return len(others) >= _ENOUGH and not any(map(comparison.fails, others))


def diagnose(comparison: Comparison, ordinary: Sequence[Trial], worst: Trial) -> str:
    """A sentence or two on why the function fails, given the trials at ordinary inputs."""
    failures = [trial for trial in ordinary if comparison.fails(trial)]
    fault = f"The function {worst.fault.rstrip('.')}." if worst.fault else ""
    imprecise = (
        "loses precision at extremes, through cancellation, overflow or underflow. "
        "If such inputs cannot arise, narrow the domain."
    )
    if not failures:
        return f"{fault} The function is right at ordinary inputs, but {imprecise}".strip()
    if _only_at_negatives(comparison, ordinary):
        return f"{fault} The mismatch is only where an input is negative; see `domain`.".strip()
    if sum(not trial.fault for trial in failures) < 2 and fault:
        return fault
    with np.errstate(all="ignore"):
        evidence = _Evidence(comparison, [trial for trial in ordinary if not trial.fault][:24] or failures)
        tests = (
            evidence.constants,
            evidence.misread_arguments,
            evidence.misread_result,
            evidence.miscounted_data,
        )
        typical = float(np.median([trial.error for trial in failures]))
        extreme = not any(_is_tame(trial, comparison) for trial in failures)
        cause = next((cause for test in tests for cause in test()), None) if typical > 10 * _AGREE else None
        if cause is None and extreme and (typical < 0.05 or len(failures) < len(ordinary)):
            return f"{fault} The function {imprecise}".strip()
        if cause is None and typical < 1e-5:
            cause = f"has a precision of only about {-math.log10(typical):.0f} digits"
        cause = cause or next(evidence.missing_part(), None)
    if cause is None:
        share = "some of the" if len(failures) < 0.8 * len(ordinary) else "the"
        cause = f"disagrees with the formula at {share} ordinary inputs, for none of the usual reasons"
    subject = f"In result {evidence.place + 1}, the function" if worst.expected.size > 1 else "The function"
    return f"{fault} {subject} {cause}.".strip()
