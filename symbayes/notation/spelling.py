"""From text as people write it (2x, x!, |x|, x^2, Greek letters) to a Python syntax tree. Nothing is run.

Every name and number is swapped for a placeholder while Python parses, so that `lambda` can be a
name and 0.1 can stay exact.
"""

from __future__ import annotations

import ast
import keyword
import re
import unicodedata
from collections.abc import Container
from dataclasses import dataclass, field

from symbayes.algebra.entry import MAX_DEPTH
from symbayes.errors import LimitError, ModelError

MAX_CHARACTERS = 10_000

_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_TOKEN = re.compile(
    rf"""(?P<space>\s*)(?:
        (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
      | (?P<superscript>⁻?[{_SUPERSCRIPTS}]+)
      | (?P<name>[^\W\d_{_SUPERSCRIPTS}][^\W{_SUPERSCRIPTS}]*)
      | (?P<mark>\*\*|[<>=!]=|\S)
    )""",
    re.VERBOSE,
)
_TYPOGRAPHY = str.maketrans(
    {
        "\N{MINUS SIGN}": "-",
        "\N{EN DASH}": "-",
        "\N{MULTIPLICATION SIGN}": "*",
        "\N{MIDDLE DOT}": "*",
        "\N{DOT OPERATOR}": "*",
        "\N{TILDE OPERATOR}": "~",
        "\N{ZERO WIDTH NO-BREAK SPACE}": " ",
        "≤": "<=",
        "≥": ">=",
        "≠": "!=",
        "∞": "oo",
    }
)
_CLOSERS = {"(": ")", "[": "]", "{": "}", "|": "|"}
_WORDS = {"and", "or", "not"}
_TERM_ENDS = {"+", "-", ",", ":", "=", "==", "!=", "<", "<=", ">", ">=", "&", "|", *_WORDS}
_OPERATORS = {"*", "/", "**", ".", *_TERM_ENDS}
_HINTS = {"\\": " Write theta, not LaTeX.", "√": " Write sqrt(x).", "%": " Write 5/100 for 5%."}


def plain(text: str) -> str:
    """The text with typographic signs in their ASCII forms, if it is within the limit."""
    if not isinstance(text, str):
        raise ModelError(f"Expected text, but got a {type(text).__name__}.")
    if len(text) > MAX_CHARACTERS:
        raise LimitError(f"The text has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}.")
    return text.translate(_TYPOGRAPHY)


def quoted(text: str) -> str:
    text = text.strip()
    return repr(text if len(text) <= 80 else text[:77] + "...")


def syntax_tree(text: str, functions: Container[str]) -> ast.expr:
    """The tree of one expression. A name keeps its spelling, and a number is a Constant holding its text.

    `functions` are the names that make no sense without brackets after them.

    >>> ast.unparse(syntax_tree("2λ^x / x!", ()))
    "'2' * λ ** x / factorial(x)"
    """
    source = _Source(text, functions)
    for token in _TOKEN.finditer(text.rstrip()):
        source.read(token)
    try:
        tree = ast.parse(source.finished(), mode="eval")
    except SyntaxError:
        raise source.error("an operator, a comma or a value is missing or out of place") from None
    except (RecursionError, MemoryError):
        raise too_deep() from None
    return source.restored(tree).body


def too_deep() -> LimitError:
    return LimitError(f"The formula is nested more than {MAX_DEPTH} deep, which is the limit.")


@dataclass
class _Bracket:
    closer: str
    operand_start: int = 0
    divided: bool = False


@dataclass
class _Source:
    """Python source, built a token at a time."""

    text: str
    functions: Container[str]
    pieces: list[str] = field(default_factory=list)
    leaves: dict[str, str] = field(default_factory=dict)
    brackets: list[_Bracket] = field(default_factory=lambda: [_Bracket("")])
    previous: str = ""
    after_operand: bool = False

    def error(self, problem: str) -> ModelError:
        return ModelError(f"Cannot read {quoted(self.text)}: {problem}.")

    def read(self, token: re.Match[str]) -> None:
        word, spaced = token[0].strip(), bool(token["space"])
        if token["superscript"]:
            digits = unicodedata.normalize("NFKC", word.lstrip("⁻"))
            self.pieces += ["**", "-" * word.startswith("⁻") + self._placeholder(digits)]
        elif token["number"] or (token["name"] and word not in _WORDS):
            self._leaf(unicodedata.normalize("NFKC", word), spaced, is_name=bool(token["name"]))
        elif word == "!":
            self._factorial()
        elif word == self.brackets[-1].closer and (self.after_operand or word != "|"):
            self.brackets.pop()
            self.pieces.append(")" if word == "|" else word)
            self.after_operand = True
        elif word in _CLOSERS and not self._is_union(token):
            self._open(word, spaced)
        else:
            self._operator("**" if word == "^" else word)
        self.previous = word

    def finished(self) -> str:
        if len(self.brackets) > 1:
            hint = " (write Abs(x) for an absolute value)" * (self.brackets[-1].closer == "|")
            raise self.error(f"a closing {self.brackets[-1].closer} is missing{hint}")
        return " ".join(self.pieces)

    def restored(self, tree: ast.Expression) -> ast.Expression:
        for node in ast.walk(tree):
            for name, value in ast.iter_fields(node):
                items = [self._restored(item) for item in (value if isinstance(value, list) else [value])]
                setattr(node, name, items if isinstance(value, list) else items[0])
        return tree

    def _restored(self, item: object) -> object:
        if isinstance(item, ast.Name) and not self.leaves[item.id].isidentifier():
            return ast.Constant(self.leaves[item.id])
        return self.leaves.get(item, item) if isinstance(item, str) else item

    def _placeholder(self, word: str) -> str:
        placeholder = f"_{len(self.leaves)}"
        self.leaves[placeholder] = word
        return placeholder

    def _leaf(self, word: str, spaced: bool, is_name: bool) -> None:
        reserved = keyword.iskeyword(word) and word not in ("lambda", "True", "False")
        if is_name and (reserved or not word.isidentifier()):
            hint = " (write cases as Piecewise((a, x > 0), (b, True)))" * (word in ("if", "else"))
            raise self.error(f"{word!r} cannot be a name{hint}")
        if self.after_operand:
            self._implied_product(word, spaced, allowed=is_name)
        self.brackets[-1].operand_start = len(self.pieces)
        self.pieces.append(self._placeholder(word))
        self.after_operand = True

    def _in_exponent(self) -> bool:
        before = self.pieces[max(0, self.brackets[-1].operand_start - 2) : self.brackets[-1].operand_start]
        return before[-1:] == ["**"] or before == ["**", "-"]

    def _implied_product(self, word: str, spaced: bool, allowed: bool = True) -> None:
        if self.previous in self.functions:
            raise self.error(f"{self.previous} needs brackets, as in {self.previous}(x)")
        unclear = self._in_exponent() and not spaced and self.previous != ")"
        if self.brackets[-1].divided or unclear or not allowed:
            raise self.error(
                f"it is unclear what {word} multiplies. Write {self.previous}*{word}, "
                "with brackets round a whole divisor or exponent"
            )
        self.pieces.append("*")

    def _factorial(self) -> None:
        if not self.after_operand or self.previous == "!":
            raise self.error("! must follow a value. Write factorial(x)")
        start = self.brackets[-1].operand_start
        self.pieces[start:] = [self._placeholder("factorial"), "(", *self.pieces[start:], ")"]

    def _is_union(self, token: re.Match[str]) -> bool:
        follows = token.string[token.end() :].lstrip()
        return token["mark"] == "|" and self.previous == ")" and follows.startswith("(")

    def _open(self, word: str, spaced: bool) -> None:
        if word == "{" and self.pieces[-1:] == ["**"]:
            raise self.error("write x^(a + b), with round brackets, for an exponent")
        named = self.after_operand and self.previous.isidentifier()
        ends_power = spaced and self._in_exponent() and self.previous not in self.functions
        if not (named and (word == "[" or (word == "(" and not ends_power))):
            if self.after_operand and word in "[{":
                raise self.error(f"{word} is out of place. Write y[j, i] for indices, and ( ) to group")
            if self.after_operand:
                self._implied_product(word, spaced)
            self.brackets[-1].operand_start = len(self.pieces)
        self.pieces += [self._placeholder("Abs"), "("] if word == "|" else [word]
        self.brackets.append(_Bracket(_CLOSERS[word]))
        self.after_operand = False
        if len(self.brackets) > MAX_DEPTH:
            raise too_deep()

    def _operator(self, word: str) -> None:
        if word not in _OPERATORS:
            raise self.error(f"{word!r} is out of place.{_HINTS.get(word, '')}".removesuffix("."))
        if word == "/" or (word in _TERM_ENDS and self.after_operand):
            self.brackets[-1].divided = word == "/"
        # Outside brackets there are no keyword arguments, so = can only be an equation.
        self.pieces.append("==" if word == "=" and len(self.brackets) == 1 else word)
        self.after_operand = False
