"""Timers and the result row that every benchmark shares."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

from sympy.core.cache import clear_cache


@dataclass(frozen=True)
class Row:
    """One measurement. `met` is None where there is no target."""

    work: str
    measured: str
    target: str = ""
    met: bool | None = None


def clear_caches() -> None:
    """Forget everything that SymPy and symbayes have derived or compiled."""
    clear_cache()
    for name, module in list(sys.modules.items()):
        if name.startswith("symbayes"):
            for member in vars(module).values():
                if hasattr(member, "cache_clear"):
                    member.cache_clear()


def best_time(work: Callable[[], object], repeats: int = 5, *, cold: bool = False) -> float:
    """The least of `repeats` wall-clock times, in seconds."""
    times = []
    for _ in range(repeats):
        if cold:
            clear_caches()
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} us"


def faster(work: str, ours: float, theirs: float, peer: str, target: float | None = None) -> Row:
    """A row comparing two times; `target` is the least ratio wanted."""
    measured = f"{theirs / ours:.3g}x {peer} ({duration(ours)} against {duration(theirs)})"
    if target is None:
        return Row(work, measured)
    return Row(work, measured, f"{target:g}x", theirs / ours >= target)


def within(work: str, seconds: float, limit: float) -> Row:
    return Row(work, duration(seconds), f"under {duration(limit)}", seconds <= limit)
