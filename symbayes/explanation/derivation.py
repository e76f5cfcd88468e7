"""`explain` and `Derivation`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from symbayes.derivation.recorder import listening
from symbayes.derivation.steps import Conclusion, Given, Heading, Step
from symbayes.distributions import Density
from symbayes.errors import ModelError
from symbayes.explanation.pdf import compile_pdf
from symbayes.explanation.reading import with_readings
from symbayes.explanation.verification import Failure, failures
from symbayes.printing.dialects import Latex, Text
from symbayes.printing.formats import as_latex, as_markdown, as_text, latex_document
from symbayes.printing.layout import lay_out

Symbols = Mapping[Any, str] | None


@dataclass(frozen=True, repr=False)
class Derivation:
    """The `steps` that the engine took, and the `result` that they gave. Two derivations join with `+`.

    Wherever `symbols` is taken, it maps a symbol or its name to your own LaTeX for it.

    >>> model = sb.Model("x ~ Poisson(rate=theta)", "theta ~ Gamma(shape=2, rate=1)").observe([2, 0, 3, 1])
    >>> (sb.explain(model.posterior) + sb.explain(model.predictive)).result
    x_new ~ NegativeBinomial(successes=8, p=5/6)
    """

    result: Any
    steps: tuple[Step, ...]

    def __add__(self, other: Derivation) -> Derivation:
        if not isinstance(other, Derivation):
            return NotImplemented
        return Derivation(other.result, (*self.steps, *other.steps))

    def __repr__(self) -> str:
        return as_text(lay_out(self.steps, Text()))

    def _repr_markdown_(self) -> str:
        return as_markdown(lay_out(self.steps, Latex()), notebook=True)

    def latex(self, symbols: Symbols = None) -> str:
        r"""A fragment for any document that loads amsmath and amssymb.

        >>> model = sb.Model("x ~ Poisson(rate=t)", "t ~ Gamma(shape=a, rate=b)")
        >>> r"\vartheta \mid x" in sb.explain(model.posterior).latex({"t": r"\vartheta"})
        True
        """
        return as_latex(lay_out(self.steps, Latex(symbols)))

    def markdown(self, symbols: Symbols = None) -> str:
        """Markdown, with the mathematics as GitHub reads it.

        >>> sb.explain(sb.Gamma("x", shape="a", rate="b").mean).markdown().splitlines()[0]
        '### Given'
        """
        return as_markdown(lay_out(self.steps, Latex(symbols)))

    def save(self, path: str | PathLike[str], symbols: Symbols = None) -> None:
        """Write a whole LaTeX document (.tex), Markdown (.md), or a PDF (.pdf) by way of pdflatex.

        >>> sb.explain(sb.Gamma("x", shape="a", rate="b").mean).save("mean.docx")
        Traceback (most recent call last):
        symbayes.errors.ModelError: A derivation is saved as .tex, .md or .pdf, not as mean.docx.
        """
        path = Path(path)
        suffix = path.suffix.lower()
        if suffix not in (".tex", ".md", ".pdf"):
            raise ModelError(f"A derivation is saved as .tex, .md or .pdf, not as {path.name}.")
        text = self.markdown(symbols) if suffix == ".md" else latex_document(self.latex(symbols))
        if suffix == ".pdf":
            compile_pdf(text, path)
        else:
            path.write_text(text, encoding="utf-8")

    def failures(self) -> list[Failure]:
        """The steps that `verify` could not confirm, each with its place in `steps` and the reason.

        >>> sb.explain(sb.Beta("p", alpha="a", beta="b").mean).failures()
        []
        """
        return list(failures(self.steps))

    def verify(self) -> bool:
        """Whether every step holds at random points, and every recognised density has mass 1 by quadrature.

        >>> sb.explain(sb.Model("x ~ Poisson(rate=t)", "t ~ Gamma(shape=a, rate=b)").evidence).verify()
        True
        """
        return next(failures(self.steps), None) is None


def explain(function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Derivation:
    """Run `function(*args, **keywords)`, and keep the steps that it takes.

    >>> model = sb.Model("x ~ Poisson(rate=theta)", "theta ~ Gamma(shape=a, rate=b)")
    >>> print(str(sb.explain(model.posterior)).splitlines()[-1].strip())
    theta | x ~ Gamma(shape = a + T_x, rate = b + n)
    """
    if not callable(function):
        raise ModelError(
            "explain takes the function and its arguments, not their result: explain(model.posterior), "
            "or explain(model.conditional, mu)."
        )
    with listening() as steps:
        result = function(*args, **keywords)
    subjects = [each for each in (getattr(function, "__self__", None), *args) if isinstance(each, Density)]
    if subjects and not any(isinstance(step, Given) for step in steps):
        steps[:0] = [Heading("Given"), *(Given("", subject.law) for subject in subjects)]
    name = getattr(function, "__name__", "")
    conclusion = Conclusion(name if name.isidentifier() else "result", result)
    return Derivation(result, (*with_readings(steps), conclusion))
