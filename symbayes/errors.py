"""The errors that symbayes raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches


class SymbayesError(Exception):
    """The base of every refusal. The message names the cause and, where there is one, the remedy.

    >>> issubclass(sb.ModelError, sb.SymbayesError)
    True
    """


class ModelError(SymbayesError):
    """A density or a model is ill-formed, or a value is outside its domain.

    >>> sb.Poisson("x", rate=-1)
    Traceback (most recent call last):
    symbayes.errors.ModelError: Poisson needs rate >= 0, but rate is -1.
    """


class DataError(SymbayesError):
    """The data are not numbers, lie outside the support, or lack a statistic that the answer needs.

    >>> sb.Model("x ~ Poisson(rate=r)", "r ~ Exponential(rate=1)").observe([2, -3])  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    symbayes.errors.DataError: ...
    """


class ImproperError(SymbayesError):
    """An integral diverges: there is no posterior, or an evidence was asked for under an improper prior.

    >>> sb.Flat("mu").normalize()  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    symbayes.errors.ImproperError: ...
    """


class IrregularModelError(SymbayesError):
    """A large-sample result does not apply, because the model breaks its regularity conditions.

    >>> sb.fisher_information("x ~ Uniform(lower=0, upper=t)", "t")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    symbayes.errors.IrregularModelError: ...
    """


class NoClosedFormError(SymbayesError):
    """No formula was found, and the answer cannot be computed numerically either.

    >>> sb.Gamma("x", shape="a", rate=1).hpd(0.9)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    symbayes.errors.NoClosedFormError: ...
    """


class LimitError(SymbayesError):
    """The input is past one of the stated limits, which keep every call short.

    >>> sb.Model("x ~ Poisson(rate=r)" + " " * 10_000, "r ~ Flat()")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    symbayes.errors.LimitError: ...
    """


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence offering the nearest choice, with a leading space, or nothing if none is near."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(word.lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[nearest[0]]}?" if nearest else ""
