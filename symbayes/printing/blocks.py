"""The parts of a page. Their formulas are already written, in the page's dialect."""

from dataclasses import dataclass


class Formula(str):
    """Mathematics within a sentence; any other string there is text, and is escaped."""


Sentence = tuple[str, ...]


@dataclass(frozen=True)
class Title:
    words: Sentence


@dataclass(frozen=True)
class Paragraph:
    words: Sentence


@dataclass(frozen=True)
class Row:
    """One line of a display. An empty left side continues the line above."""

    left: str
    relation: str
    right: str
    reason: Sentence = ()


@dataclass(frozen=True)
class Display:
    rows: tuple[Row, ...]


@dataclass(frozen=True)
class Verbatim:
    """Text that is laid out already, such as a table, which may bring its own LaTeX."""

    text: str
    latex: str = ""


Block = Title | Paragraph | Display | Verbatim
