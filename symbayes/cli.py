"""The `symbayes` command."""

from __future__ import annotations

import argparse
import os
import re
import sys
from collections.abc import Sequence
from functools import reduce
from importlib.metadata import version
from operator import add
from typing import Any, NoReturn

import symbayes as sb
from symbayes.errors import suggestion
from symbayes.notation import parse_expression

_QUESTIONS = (
    "posterior", "predictive", "evidence", "log_evidence", "conjugacy", "conditionals", "mle", "map",
    "laplace", "aic", "bic",
)  # fmt: skip
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}")
_DECIMAL = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_DERIVE_EXAMPLES = """examples:
  symbayes derive "x ~ Poisson(rate=theta)" "theta ~ Gamma(shape=a, rate=b)"
  symbayes derive "x ~ Poisson(rate=theta)" "theta ~ Gamma(shape=a, rate=b)" \\
      --set a=2 --set b=1 --data 2,0,3,1 --show posterior,predictive -o counts.tex
  symbayes derive "y[i] ~ Poisson(rate=r*t[i])" "r ~ Flat()" --data y=3,5 --data t=1.5,2"""
_JEFFREYS_EXAMPLES = """examples:
  symbayes jeffreys "x ~ Bernoulli(p=p)" p
  symbayes jeffreys "x ~ Normal(mean=mu, sd=sigma)" mu sigma --independent -o prior.md"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"symbayes: {' '.join(message.split())} (see {self.prog} --help)\n")


def _parser() -> argparse.ArgumentParser:
    layout: dict[str, Any] = {"formatter_class": argparse.RawDescriptionHelpFormatter, "allow_abbrev": False}
    parser = _Parser(
        prog="symbayes", description="Bayesian derivations, step by step.", epilog=_DERIVE_EXAMPLES, **layout
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True)
    derive = commands.add_parser(
        "derive", help="derive a posterior, and more", epilog=_DERIVE_EXAMPLES, **layout
    )
    derive.set_defaults(run=_derive)
    derive.add_argument(
        "likelihood", help='the density of one observation, such as "x ~ Poisson(rate=theta)"'
    )
    derive.add_argument("priors", nargs="+", metavar="prior", help="the prior of each parameter")
    derive.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="a known value")
    derive.add_argument(
        "--data",
        action="append",
        default=[],
        metavar="[NAME=]VALUES",
        help="observations; - reads standard input",
    )
    derive.add_argument("-n", type=int, help="the size of the sample; 1 leaves the observation unindexed")
    derive.add_argument(
        "--show",
        action="append",
        metavar="WHAT",
        help=f"any of {', '.join(_QUESTIONS)}; posterior by default",
    )
    jeffreys = commands.add_parser(
        "jeffreys", help="derive a Jeffreys prior", epilog=_JEFFREYS_EXAMPLES, **layout
    )
    jeffreys.set_defaults(run=_jeffreys)
    jeffreys.add_argument("likelihood", help="the density of one observation")
    jeffreys.add_argument(
        "parameters", nargs="+", metavar="parameter", help="a name, or a range such as p=0,1"
    )
    jeffreys.add_argument("--independent", action="store_true", help="take each parameter by itself")
    for command in (derive, jeffreys):
        command.add_argument("-o", "--output", metavar="FILE", help="also write a .tex, .md or .pdf file")
        command.add_argument(
            "--format", choices=("text", "latex", "markdown"), default="text", help="what to print"
        )
        command.add_argument("--verify", action="store_true", help="check every step numerically")
    return parser


class _Version(argparse.Action):
    """Looks the version up only when asked, since a checkout that is not installed has none."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any) -> None:
        print(f"symbayes {version('symbayes')}")
        parser.exit()


def _numbers(text: str) -> list[Any]:
    words = re.split(r"\s*[,;]\s*|\s+", text.strip().strip("\ufeff[]").strip().rstrip(","))
    try:
        return [_number(word) for word in words if text.strip()]
    except sb.ModelError as error:
        raise sb.DataError(f"Values are numbers with commas between them. {error}") from None


def _number(word: str) -> Any:
    if _DECIMAL.fullmatch(word):
        return int(word) if _INTEGER.fullmatch(word) else float(word)
    value = parse_expression(word)
    if not value.is_number:
        raise sb.ModelError(f"{word} is not a number.")
    return value


def _assignments(texts: Sequence[str], option: str) -> dict[str, str]:
    """NAME=VALUE pairs, of which one text may hold several; a value with no name is under ""."""
    found: dict[str, str] = {}
    for text in texts:
        for part in re.split(r"[,;\s]\s*(?=[^\W\d]\w*\s*=)", text.strip()):
            name, _, value = part.rpartition("=")
            if (name := name.strip()) in found and option == "--set":
                raise sb.ModelError(f"--set gives {name} twice.")
            value = sys.stdin.read() if value == "-" else value
            found[name] = f"{found[name]},{value}" if name in found else value
    return found


def _questions(texts: Sequence[str] | None) -> list[str]:
    names = [
        name.replace("-", "_")
        for text in texts or ["posterior"]
        for name in re.split(r"[,\s]+", text.strip())
    ]
    for name in names:
        if name not in _QUESTIONS:
            raise sb.ModelError(
                f"--show takes {', '.join(_QUESTIONS)}; not {name}.{suggestion(name, _QUESTIONS)}"
            )
    return names


def _derive(options: argparse.Namespace) -> sb.Derivation:
    questions = _questions(options.show)
    model = sb.Model(options.likelihood, *options.priors, n=options.n)
    settings = _assignments(options.set, "--set")
    if not all(name and text.strip() for name, text in settings.items()):
        raise sb.ModelError("--set takes a name and a value, as in --set a=2.")
    if known := {name: _numbers(text) for name, text in settings.items()}:
        model = model.subs(
            {name: values[0] if len(values) == 1 else values for name, values in known.items()}
        )
    if options.data:
        columns = {name: _numbers(text) for name, text in _assignments(options.data, "--data").items()}
        model = model.observe(*[columns.pop("")] if "" in columns else (), **columns)
    return reduce(add, (sb.explain(getattr(model, name)) for name in questions))


def _jeffreys(options: argparse.Namespace) -> sb.Derivation:
    parameters = []
    for text in options.parameters:
        name, ranged, ends = text.partition("=")
        parameters.append((name.strip(), *_numbers(ends)) if ranged else parse_expression(name))
    return sb.explain(sb.jeffreys_prior, options.likelihood, *parameters, independent=options.independent)


def _run(options: argparse.Namespace) -> None:
    derivation = options.run(options)
    if options.verify and (failed := derivation.failures()):
        raise sb.SymbayesError(f"Step {failed[0].place} was not confirmed: {failed[0].reason}.")
    if options.output:
        derivation.save(options.output)
    text = str(derivation) if options.format == "text" else getattr(derivation, options.format)().rstrip()
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and give its exit status."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    # argparse would take data that start with a minus sign for an option.
    for place in reversed(range(1, len(words))):
        if words[place - 1] == "--data" and re.match(r"-[\d.]", words[place]):
            words[place - 1 : place + 1] = [f"--data={words[place]}"]
    options = _parser().parse_args(words)
    try:
        _run(options)
    except BrokenPipeError:
        # The reader has all it wants. Python would otherwise complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (sb.SymbayesError, OSError, UnicodeError) as error:
        print(f"symbayes: {' '.join(str(error).split())}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
