"""Statements of the form `variable ~ Distribution(...)`."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from typing import Any

import sympy as sp

from symbayes.algebra.entry import MAX_DEPTH
from symbayes.distributions import Density, Finite, Flat, Joint, Mixture, PointMass, family_constructors
from symbayes.errors import ModelError, suggestion
from symbayes.notation.expressions import Reader, chain, tree_of
from symbayes.notation.spelling import plain, quoted, too_deep

_FORMS = {
    "Density": "Density(formula, lower, upper), with discrete=True for counts",
    "Flat": "Flat() or Flat(lower, upper)",
    "PointMass": "PointMass(value)",
    "Finite": "Finite({value: probability, ...})",
    "Mixture": "Mixture([(weight, distribution), ...])",
}
_USUAL_NAMES = {"N": "Normal", "Gaussian": "Normal", "U": "Uniform", "t": "StudentT", "Exp": "Exponential"}


def as_density(obj: object, symbols: Mapping[str, sp.Basic] | None = None) -> Density:
    """A density as it is, or one read from text."""
    if isinstance(obj, Density):
        return obj
    if isinstance(obj, str):
        return parse_density(obj, symbols)
    raise ModelError(
        f"Expected a density, but got a {type(obj).__name__}. Give a family, a formula with its range as in "
        'sb.Density(formula, (x, 0, sp.oo)), or text such as "x ~ Poisson(rate=theta)".'
    )


def parse_density(text: str, symbols: Mapping[str, sp.Basic] | None = None) -> Density:
    """The density that text states. Several statements, separated by semicolons, make a joint density.

    >>> parse_density("theta ~ Gamma(shape=a, rate=0.5)").parameters["rate"]
    1/2
    """
    statements = [_sides(statement) for statement in plain(text).split(";") if statement.strip()] or _sides(
        ""
    )
    reader = Reader(text, [tree for sides in statements for tree in sides], symbols)
    densities = [_Distribution(reader, _variable(reader, left)).read(right) for left, right in statements]
    return densities[0] if len(densities) == 1 else Joint(*densities)


def _sides(statement: str) -> Any:
    if statement.count("~") != 1:
        raise ModelError(
            f"Cannot read {quoted(statement)}: a density has one ~, as in 'x ~ Poisson(rate=theta)'. "
            "Separate several with semicolons."
        )
    left, right = statement.split("~")
    # What x is conditioned on, in "x | theta ~ ...", is plain from the right-hand side.
    return tree_of(left.partition("|")[0]), tree_of(right)


def _variable(reader: Reader, node: ast.expr) -> Any:
    is_vector = isinstance(node, ast.Tuple | ast.List)
    parts = tuple(map(reader.value, node.elts if isinstance(node, ast.Tuple | ast.List) else [node]))
    if not parts or any(part.is_number for part in parts):
        raise reader.error("a variable goes before the ~. The names pi and oo are constants.")
    return parts if is_vector else parts[0]


class _Distribution:
    """Reads the right-hand side of a statement about one variable."""

    def __init__(self, reader: Reader, variable: Any) -> None:
        self.reader, self.variable = reader, variable

    def read(self, node: ast.expr, depth: int = 0) -> Density:
        if depth > MAX_DEPTH:
            raise too_deep()
        match node:
            case ast.Call(func=ast.Attribute(value=inner, attr="truncate"), args=[lower, upper], keywords=[]):
                return self.read(inner, depth + 1).truncate(*map(self.reader.value, (lower, upper)))
            case ast.Call(func=ast.Attribute(value=inner, attr="over"), args=[_, *_] as ranges, keywords=[]):
                return self.read(inner, depth + 1).over(*map(self._range, ranges))
            case ast.Call(func=ast.Attribute()):
                raise self.reader.error("only .truncate(lower, upper) and .over((i, 1, n)) may follow a dot.")
            case ast.Call(func=ast.Name(id=name)) if name in _FORMS:
                return self._building_block(name, node, depth + 1)
            case ast.Call(func=ast.Name(id=name)):
                return self._family(name, node)
            case ast.BinOp(op=ast.Add()):
                return Mixture([self._weighted(*term, depth + 1) for term in chain(node, ast.Add, ast.Sub)])
            case ast.Name(id="Flat"):
                return Flat(self.variable)
        raise self._not_a_distribution()

    def _not_a_distribution(self) -> ModelError:
        return self.reader.error(
            f"after the ~ goes a family such as Poisson(rate=r), or {_FORMS['Density']}."
        )

    def _weighted(self, term: ast.expr, subtracted: bool, depth: int) -> tuple[sp.Expr, Density]:
        match term:
            case ast.BinOp(op=ast.Mult(), left=weight, right=ast.Call() as component) if not subtracted:
                return self.reader.value(weight), self.read(component, depth)
        raise self._not_a_distribution()

    def _range(self, node: ast.expr) -> tuple[sp.Expr, ...]:
        if not (isinstance(node, ast.Tuple) and len(node.elts) == 3):
            raise self.reader.error("a range is written (name, lower, upper).")
        return tuple(map(self.reader.value, node.elts))

    def _support(self, nodes: list[ast.expr]) -> list[Any] | None:
        variables = self.variable if isinstance(self.variable, tuple) else (self.variable,)
        match nodes:
            case []:
                return list(variables)
            case [ast.Set(elts=members)]:
                return [(variable, sp.FiniteSet(*map(self.reader.value, members))) for variable in variables]
            case [ast.Tuple(elts=[_, _, _]), *_]:
                ranges = [self._range(node) for node in nodes]
                return ranges if {first for first, *_ in ranges} == set(variables) else None
            case [ast.Tuple(elts=[lower, upper])] | [lower, upper]:
                return [(variable, *map(self.reader.value, (lower, upper))) for variable in variables]
        return None

    def _building_block(self, name: str, call: ast.Call, depth: int) -> Density:
        value, keywords = self.reader.value, self._keywords(call)
        discrete = keywords.pop("discrete", sp.false) if name in ("Density", "Flat") else sp.false
        match name if not keywords and discrete in (sp.true, sp.false) else None, call.args:
            case "Density", [formula, *bounds] if ranges := self._support(bounds):
                return Density(value(formula), *ranges, discrete=bool(discrete))
            case "Flat", bounds if ranges := self._support(bounds):
                flats = [Flat(each, discrete=bool(discrete)) for each in ranges]
                return flats[0] if len(flats) == 1 else Joint(*flats)
            case "PointMass", [point]:
                return PointMass(self.variable, value(point))
            case "Finite", [ast.Dict(keys=keys, values=masses)]:
                table = {value(key): value(mass) for key, mass in zip(keys, masses, strict=True) if key}
                if len(table) < len(keys):
                    raise self.reader.error("Finite lists a value twice.")
                return Finite(self.variable, table)
            case "Mixture", [ast.List(elts=pairs)] | pairs:
                halves = [pair.elts for pair in pairs if isinstance(pair, ast.Tuple) and len(pair.elts) == 2]
                if pairs and len(halves) == len(pairs):
                    return Mixture([(value(weight), self.read(part, depth)) for weight, part in halves])
        raise self.reader.error(f"write {_FORMS[name]}.")

    def _family(self, name: str, call: ast.Call) -> Density:
        families = family_constructors()
        if name not in families:
            guess = suggestion(_USUAL_NAMES.get(name, name), [*families, *_FORMS])
            raise self.reader.error(
                f"{name} is not a known family." + (guess or f" Use {_FORMS['Density']}.")
            )
        keywords = self._keywords(call)
        if reserved := keywords.keys() & {"self", "cls", "variable"}:
            raise self.reader.error(f"{name} has no parameter {min(reserved)}.")
        return families[name](self.variable, *map(self.reader.read, call.args), **keywords)

    def _keywords(self, call: ast.Call) -> dict[str, Any]:
        keywords = {k.arg: self.reader.read(k.value) for k in call.keywords if k.arg and k.arg.isidentifier()}
        if len(keywords) < len(call.keywords):
            raise self.reader.error("give each parameter once, by its name.")
        return keywords
