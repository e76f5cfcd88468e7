"""Collecting the steps of one call. Nothing is recorded, and nothing is paid, outside `explain`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, wraps
from typing import Any, TypeVar, cast

from symbayes.derivation.steps import Step

_steps: ContextVar[list[Step] | None] = ContextVar("steps", default=None)

Function = TypeVar("Function", bound=Callable[..., Any])


def recording() -> bool:
    return _steps.get() is not None


def record(*steps: Step) -> None:
    if (recorded := _steps.get()) is not None:
        recorded.extend(steps)


@contextmanager
def _directed(target: list[Step] | None) -> Iterator[None]:
    token = _steps.set(target)
    try:
        yield
    finally:
        _steps.reset(token)


@contextmanager
def listening() -> Iterator[list[Step]]:
    """Record the steps taken inside, into the list that this gives."""
    steps: list[Step] = []
    with _directed(steps):
        yield steps


@contextmanager
def attempt() -> Iterator[list[Step]]:
    """Hold back the steps taken inside, for the caller to `record` if the attempt succeeds."""
    steps: list[Step] = []
    with _directed(steps if recording() else None):
        yield steps


def silently() -> Any:
    """A context for side calculations, which are no part of the derivation."""
    return _directed(None)


def remembered(function: Function) -> Function:
    """Cache a derivation, but run it again whenever its steps are wanted."""
    cached = lru_cache(maxsize=512)(function)

    @wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        return (function if recording() else cached)(*args, **keywords)

    call.cache_clear = cached.cache_clear  # type: ignore[attr-defined]
    return cast(Function, call)
