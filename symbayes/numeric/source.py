"""A formula as the text of a plain NumPy and SciPy function, in the same stable forms that we compile."""

from __future__ import annotations

import keyword
import re
from collections import Counter
from collections.abc import Iterator
from itertools import count
from types import MappingProxyType
from typing import Any

import sympy as sp

from symbayes.algebra.special import LogBeta
from symbayes.errors import NoClosedFormError
from symbayes.numeric.functions import as_formula, map_scalars, scalars_of
from symbayes.numeric.graph import Call, Constant, Entry, Node, Reduce, Variable
from symbayes.numeric.lowering import Lowering
from symbayes.numeric.operations import rough
from symbayes.numeric.signature import is_group, signature

WIDTH = 100
_TEST, _SUM, _PRODUCT, _POWER, _ATOM = range(5)  # how tightly a piece of text binds
_RESERVED = frozenset({"np", "special", "abs", "sum", "len", "range", "float", "int", "row", "formula"})
_NUMPY = "sqrt exp expm1 log log1p sin cos tan sinh cosh tanh sign floor minimum maximum"
_CALLS = MappingProxyType(
    {
        **{name: f"np.{name}" for name in _NUMPY.split()},
        **{f"a{name}": f"np.arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
        **{name: f"special.{name}" for name in ("erf", "erfc", "erfinv", "gamma", "polygamma", "zeta")},
        "absolute": "abs",
        "select": "np.where",
        "log_add_exp": "np.logaddexp",
        "log_gamma": "special.gammaln",
        "log_beta": "special.betaln",
        "log_phi": "special.log_ndtr",
    }
)
_TEMPLATES = MappingProxyType(
    {
        "gamma_sign": "np.nan_to_num(special.gammasgn({0}), nan=1)",
        "pole_gap": "np.where({0} > 0, 1, np.mod({0}, 1))",
        "shift": "np.nan_to_num({0}, posinf=0, neginf=0)",
        "log_sub_exp": "np.add({0}, np.log(-np.expm1(np.subtract({1}, {0}))))",
        "log_beta_cdf": "np.log(special.betainc({0}, {1}, np.clip({2}, 0, 1)))",
        "log_beta_sf": "np.log(special.betaincc({0}, {1}, np.clip({2}, 0, 1)))",
        "log_gamma_cdf": "np.log(special.gammainc({0}, np.maximum({1}, 0)))",
        "log_gamma_sf": "np.log(special.gammaincc({0}, np.maximum({1}, 0)))",
        "log_bessel_i": "np.add(np.log(special.ive({0}, {1})), {1})",
        "log_bessel_k": "np.subtract(np.log(special.kve({0}, {1})), {1})",
        "LogKummer": "np.log(special.hyp1f1({0}, {1}, {2}))",
        "LogGauss": "np.log(special.hyp2f1({0}, {1}, {2}, {3}))",
        "LogTricomi": "np.log(special.hyperu({0}, {1}, {2}))",
    }
)
_TESTS = MappingProxyType({"positive": ">", "nonnegative": ">=", "is_zero": "=="})
_FOLDS = MappingProxyType({"add": "sum", "multiply": "prod", "minimum": "min", "maximum": "max"})
_LOG_BETA = rough("log_beta", LogBeta.form, 2)

Text = tuple[str, int]


class _PlainLowering(Lowering):
    """Without a guard, SciPy's betaln is safer than three log gammas."""

    def __call__(self, expr: sp.Basic) -> Node:
        return (
            self.call(_LOG_BETA, *map(self, expr.args))
            if isinstance(expr, LogBeta)
            else super().__call__(expr)
        )


def _is(node: Node, *names: str) -> bool:
    return isinstance(node, Call) and node.operation.name in names


def _number(number: sp.Expr) -> Text:
    named = {sp.pi: "np.pi", sp.E: "np.e", sp.oo: "np.inf", -sp.oo: "-np.inf", sp.nan: "np.nan"}
    if number.is_Rational and max(abs(number.p), number.q) < 2**53:
        return str(number).replace("/", " / "), _ATOM if number.q == 1 and number >= 0 else _PRODUCT
    text = named.get(number) or re.sub(r"\binf", "np.inf", repr(float(number)))
    return text, _PRODUCT if text.startswith("-") else _ATOM


class _Printer:
    def __init__(self, roots: list[Node], names: list[str], whole: set[tuple[int, int]]) -> None:
        self.lines: list[str] = []
        self._names: dict[Any, str] = dict(enumerate(names))
        self._arguments = frozenset(self._names)
        self._whole = whole
        nodes = dict.fromkeys(node for root in roots for node in root.walk())
        self._uses = Counter(operand for node in nodes for operand in set(node.operands))
        self._done: dict[Node, Text] = {}

    def _fresh(self, wishes: Iterator[str]) -> str:
        return next(name for name in wishes if name not in self._names.values())

    def _kept(self, node: Node, text: Text) -> Text:
        """The text, moved to a line of its own unless it needs the index of a sum."""
        if not node.needs <= self._arguments or text[0].isidentifier():
            return text
        name = self._names[node] = self._fresh(f"t{k}" for k in count(1))
        self.lines.append(f"{name} = {text[0]}")
        return name, _ATOM

    def text(self, node: Node, binding: int = _TEST) -> str:
        if node not in self._done:
            found = self._write(node)
            shared = self._uses[node] > 1 and len(found[0]) > 16
            self._done[node] = self._kept(node, found) if shared or len(found[0]) > 0.6 * WIDTH else found
        text, level = self._done[node]
        return f"({text})" if level < binding else text

    def _terms(self, node: Node, sign: int, top: bool = False) -> Iterator[tuple[int, str]]:
        if _is(node, "add", "subtract", "negate") and (top or self._uses[node] == 1):
            signs = {"add": (1, 1), "subtract": (1, -1), "negate": (-1,)}[node.operation.name]  # type: ignore[attr-defined]
            for operand, own in zip(node.operands, signs, strict=True):
                yield from self._terms(operand, sign * own)
        elif (text := self.text(node, _PRODUCT)).startswith("-"):
            yield -sign, text[1:]
        else:
            yield sign, text

    def _sum(self, node: Node) -> Text:
        terms = sorted(self._terms(node, 1, top=True), key=lambda term: term[0] < 0)
        pieces = [f"{'+' if sign > 0 else '-'} {text}" for sign, text in terms]
        pieces[0] = pieces[0][2:] if terms[0][0] > 0 else "-" + pieces[0][2:]
        if len(" ".join(pieces)) > WIDTH - 15 and node.needs <= self._arguments:
            return self._kept(node, ("(\n        " + "\n        ".join(pieces) + "\n    )", _ATOM))
        return " ".join(pieces), _SUM if len(pieces) > 1 else _PRODUCT

    def _test(self, gap: Node, relation: str) -> str:
        if _is(gap, "subtract"):
            return f"{self.text(gap.operands[0], _SUM)} {relation} {self.text(gap.operands[1], _SUM)}"
        return f"{self.text(gap, _SUM)} {relation} 0"

    def _holds(self, indicator: Node) -> str:
        if _is(indicator, "log_step"):
            gap, strict = indicator.operands
            return self._test(gap, ">" if self.text(strict) == "1" else ">=")
        if _is(indicator, "veto"):
            return " & ".join(
                self._holds(each) if _is(each, "veto") else f"({self._holds(each)})"
                for each in indicator.operands
            )
        return f"{self.text(indicator, _SUM)} > -np.inf"

    def _write(self, node: Node) -> Text:
        if isinstance(node, Variable):
            return self._names[node.slot], _ATOM
        if isinstance(node, Constant):
            return _number(node.number)
        if isinstance(node, Entry):
            return self._names[node.slot] + "".join(f"[{self.text(index)}]" for index in node.operands), _ATOM
        if isinstance(node, Reduce):
            return self._reduction(node)
        assert isinstance(node, Call)
        return self._sum(node) if _is(node, "add", "subtract", "negate") else self._call(node, *node.operands)

    def _call(self, node: Call, *operands: Node) -> Text:
        name = node.operation.name
        if name not in _CALLS and name not in _TEMPLATES and node.operation.slow:
            raise NoClosedFormError(
                f"{name} has no plain NumPy or SciPy form. Use lambdify, which can evaluate it."
            )
        first, last = operands[0], operands[-1]
        if name == "weigh" and _is(last, "log", "log1p") and not isinstance(first, Constant):
            function = "xlogy" if _is(last, "log") else "xlog1py"
            return f"special.{function}({self.text(first)}, {self.text(last.operands[0])})", _ATOM
        if name == "weigh" and not isinstance(first, Constant) and last.needs:
            return (
                f"{self.text(first, _PRODUCT)} * np.where({self._test(first, '==')}, 0, {self.text(last)})",
                _PRODUCT,
            )
        if name in ("multiply", "weigh"):
            if isinstance(first, Constant) and first.number.is_Rational and 1 < first.number.q < 2**53:
                scale = {1: "", -1: "-"}.get(first.number.p, f"{first.number.p} * ")
                return f"{scale}{self.text(last, _POWER)} / {first.number.q}", _PRODUCT
            if first is last:
                return f"{self.text(first, _ATOM)} ** 2", _POWER
            right = self.text(last, _PRODUCT if _is(last, "multiply") else _POWER)
            return f"{self.text(first, _PRODUCT)} * {right}", _PRODUCT
        if name == "divide":
            return f"{self.text(first, _PRODUCT)} / {self.text(last, _POWER)}", _PRODUCT
        if name == "power":
            return f"np.float_power({self.text(first)}, {self.text(last)})", _ATOM
        if name in _TESTS:
            return f"1.0 * ({self._test(first, _TESTS[name])})", _PRODUCT
        if name == "log_step":
            return f"np.where({self._holds(node)}, 0.0, -np.inf)", _ATOM
        if name in ("veto", "require"):
            value = self._kept(last, (self.text(last), _TEST))[0]
            return (
                f"np.where({self._holds(first)}, {value}, {'-np.inf' if name == 'veto' else 'np.nan'})",
                _ATOM,
            )
        texts = [self.text(operand) for operand in operands]
        if name == "select" and _is(first, *_TESTS):
            texts[0] = self._test(first.operands[0], _TESTS[first.operation.name])  # type: ignore[attr-defined]
        if name in _CALLS:
            return f"{_CALLS[name]}({', '.join(texts)})", _ATOM
        return _TEMPLATES[name].format(*texts), _ATOM

    def _reduction(self, node: Reduce) -> Text:
        """One NumPy call if the body is elementwise in whole arrays, and a loop otherwise."""
        first, last, body = node.operands
        index = self._names[node.slot] = self._fresh(f"{name}{k or ''}" for k in count() for name in "ijk")
        text, fold = self.text(body), _FOLDS[node.operation.name]
        del self._names[node.slot]
        scalars = body.needs - {node.slot} - {size for size, _ in self._whole}
        arrays = {part.slot for part in body.walk() if isinstance(part, Entry) and node.slot in part.needs}
        end = last.slot if isinstance(last, Variable) else None
        direct = re.sub(rf"\[{index} - 1\]", "", text)
        spans = self.text(first) == "1" and all((end, slot) in self._whole for slot in arrays)
        if arrays and spans and not scalars and not re.search(rf"\b{index}\b|\[", direct):
            return f"np.{fold}({direct})", _ATOM
        start = self.text(first) if isinstance(first, Constant) else f"int({self.text(first)})"
        loop = f"{text} for {index} in range({start}, int({self.text(last)}) + 1)"
        return (f"sum({loop})" if fold == "sum" else f"np.{fold}([{loop}], axis=0)"), _ATOM


def identifiers(symbols: tuple[sp.Basic, ...]) -> list[str]:
    """Distinct plain names, so that no symbol's text can run as code or hide a name that the code needs."""
    names: list[str] = []
    for symbol in symbols:
        name = re.sub(r"[^A-Za-z0-9_]+", "_", str(symbol)).strip("_") or "value"
        name = name if name[0].isalpha() else f"x_{name}"
        while keyword.iskeyword(name) or name in _RESERVED or name in names:
            name += "_"
        names.append(name)
    return names


def formula_source(args: Any, formula: Any) -> str:
    """The text that `sb.source` gives for anything but a density."""
    formula = as_formula(formula)
    arguments = signature(args, scalars := scalars_of(formula))
    tables, given = dict(arguments.tables), len(arguments.named)
    names = identifiers(arguments.named + arguments.inputs[given:])
    lower = _PlainLowering(arguments.inputs, frozenset(), tables)
    roots = {expr: lower(arguments.rewrite(expr)) for expr in scalars}
    sizes = [(arguments.inputs.index(size.symbol), size) for size in arguments.sizes]
    whole = {
        (slot, size.slot)
        for slot, size in sizes
        if not size.excess and len(tables[arguments.inputs[size.slot]].origins) == 1
    }
    printer = _Printer(list(roots.values()), names, whole)
    result = map_scalars(
        lambda expr: _Raw(printer.text(roots[expr])), formula, lambda rows: _Raw(f"np.array({rows})")
    )
    if isinstance(result, dict):
        result = {str(key): value for key, value in result.items()}
    parameters, opening = _parameters(arguments.shape, iter(names), names)
    for slot, symbol in enumerate(arguments.inputs[:given]):
        if slot not in arguments.unused:
            opening.append(f"{names[slot]} = {_conversion(names[slot], symbol, tables)}")
    for slot, size in dict(sizes).items():
        opening.append(f"{names[slot]} = {_length(names[size.slot], size)}")
    body = [*opening, *printer.lines, f"return {result!r}"]
    if printer.lines and printer.lines[-1].startswith(f"{result!r} = "):
        body[-2:] = ["return " + printer.lines[-1].removeprefix(f"{result!r} = ")]
    text = "".join(f"    {line}\n" for line in body)
    imports = "import numpy as np\n" + "from scipy import special\n" * ("special." in text)
    quiet = '@np.errstate(all="ignore")  # both sides of a `where` are computed\n' * ("np.where" in text)
    return f"{imports}\n\n{quiet}def formula({', '.join(parameters)}):\n{text}"


class _Raw(str):
    """Code, which stands as it is inside the text of a container."""

    def __repr__(self) -> str:
        return str.__str__(self)


def _parameters(shape: Any, leaves: Iterator[str], taken: list[str]) -> tuple[list[str], list[str]]:
    """The function's parameters, and the lines that unpack those that are groups."""

    def pattern(arg: Any) -> str:
        return f"[{', '.join(map(pattern, arg))}]" if is_group(arg) else next(leaves)

    groups = (name for k in count(1) if (name := f"group{k}") not in taken)
    named = [(next(groups) if is_group(arg) else None, pattern(arg)) for arg in shape]
    return [group or text for group, text in named], [f"{text} = {group}" for group, text in named if group]


def _conversion(name: str, symbol: sp.Basic, tables: Any) -> str:
    if isinstance(symbol, sp.MatrixSymbol):
        return f"np.asarray({name}, dtype=float).reshape({1 if symbol.rows == 1 else f'len({name})'}, -1)"
    if symbol in tables and len(tables[symbol].origins) > 1:
        return f"[np.asarray(row, dtype=float) for row in {name}]"
    return f"np.asarray({name}, dtype=float)"


def _length(name: str, size: Any) -> str:
    excess = f" + {size.excess}".replace("+ -", "- ") if size.excess else ""
    if isinstance(size.symbol, sp.IndexedBase):
        return f"[len(row){excess} for row in {name}]"
    return f"len({name}{'[0]' * size.axis}){excess}"
