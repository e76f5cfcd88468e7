"""A bound on the work of one integral, counted in values of its integrand."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from symbayes.errors import NoClosedFormError

_allowance: ContextVar[tuple[float, str]] = ContextVar("allowance", default=(np.inf, ""))


@contextmanager
def allowance(points: int, subject: str) -> Iterator[None]:
    """Bounds the work of an integral and all its inner ones together."""
    token = _allowance.set((points, subject))
    try:
        yield
    finally:
        _allowance.reset(token)


def spend(points: int) -> None:
    left, subject = _allowance.get()
    if points > left:
        raise NoClosedFormError(f"{subject} has no closed form, and is too irregular for quadrature.")
    _allowance.set((left - points, subject))
