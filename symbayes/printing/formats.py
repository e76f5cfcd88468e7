"""A page's blocks as plain text, LaTeX or Markdown."""

import re
import textwrap
from collections.abc import Callable, Iterable, Sequence

from symbayes.printing.blocks import Block, Display, Formula, Paragraph, Row, Sentence, Title
from symbayes.printing.breaking import broken, width
from symbayes.printing.names import latex_text, markdown_text, math_text

_COLUMNS = 100
_PAGE_EMS = 41
_LONG_REASON = 70
_WIDE_LEFT = 14
_TIE, _OPEN, _CLOSE = "\ue000\ue001\ue002"
_HIDDEN = str.maketrans(" ()", _TIE + _OPEN + _CLOSE)

_PREAMBLE = r"""\documentclass[11pt,a4paper,fleqn]{article}
\usepackage{amsmath,amssymb}
\usepackage[margin=20mm]{geometry}
\allowdisplaybreaks
\setlength{\parindent}{0pt}
\setlength{\parskip}{4pt}
\setlength{\jot}{5pt}
\setlength{\mathindent}{1em}
\setlength{\emergencystretch}{4em}
\begin{document}
"""


def _sentence(words: Sentence, text: Callable[[str], str], formula: Callable[[str], str]) -> str:
    return "".join(
        formula(portable(word)) if isinstance(word, Formula) else text(word) for word in words if word
    )


def portable(latex: str) -> str:
    """GitHub refuses \\operatorname, and brackets round something short need no stretching."""
    latex = latex.replace(r"\operatorname", r"\mathrm")
    short = r"\\left([(\[])((?:(?!\\left|\\right|\\frac|\\sum|\\prod|\\int|\\begin|\\binom).)*)\\right([)\]])"
    count = 1
    while count:
        latex, count = re.subn(short, r"\1\2\3", latex)
    return latex


def _tied(formula: str) -> str:
    """Keeps a line from breaking inside short brackets."""
    count = 1
    while count:
        formula, count = re.subn(r"\([^()]{0,40}\)", lambda m: m[0].translate(_HIDDEN), formula)
    return formula.replace(_OPEN, "(").replace(_CLOSE, ")")


def _text_rows(rows: Sequence[Row]) -> str:
    indent = min(max(len(row.left) for row in rows), _COLUMNS // 3)
    lines = []
    for row in rows:
        formula = re.sub(
            r"const \* 1(?=,|$)", "const", f"{row.left:>{indent}} {row.relation} {_tied(row.right)}"
        )
        lines += textwrap.wrap(
            formula, _COLUMNS, initial_indent="  ", subsequent_indent=" " * (indent + 7),
            break_long_words=False, break_on_hyphens=False,
        )  # fmt: skip
        if reason := "".join(row.reason):
            if len(lines[-1]) + len(reason) + 5 > _COLUMNS:
                lines.append("")
            lines[-1] += f"[{reason}]".rjust(_COLUMNS - len(lines[-1]))
    return "\n".join(lines).replace(_TIE, " ")


def _text_sentence(words: Sentence) -> str:
    whole = (w.replace(" ", _TIE) if isinstance(w, Formula) and len(w) < _LONG_REASON else w for w in words)
    text = textwrap.fill("".join(whole), _COLUMNS, break_long_words=False, break_on_hyphens=False)
    return text.replace(_TIE, " ")


def as_text(blocks: Iterable[Block]) -> str:
    parts = []
    for block in blocks:
        if isinstance(block, Title):
            title = "".join(block.words)
            parts.append(f"\n{title}\n{'-' * len(title)}")
        elif isinstance(block, Paragraph):
            parts.append(_text_sentence(block.words))
        else:
            parts.append(_text_rows(block.rows) if isinstance(block, Display) else block.text)
    return "\n".join(parts).strip("\n")


def _lines(rows: Sequence[Row]) -> list[tuple[str, Sentence]]:
    """Aligned lines that fit the page, each row's reason with its last."""
    margin = max((size for row in rows if (size := width(row.left)) <= _WIDE_LEFT), default=0)
    lines: list[tuple[str, Sentence]] = []
    for row in rows:
        left, room = row.left, _PAGE_EMS - margin - 1.5
        if width(left) > _WIDE_LEFT:
            lines, left = lines + [(f"&{part}", ()) for part in broken(left, room)], ""
        first, *rest = broken(row.right, room)
        parts = [f"{left} &{row.relation} {first}".strip(), *(rf"&\qquad {{}}{part}" for part in rest)]
        lines += [(part, ()) for part in parts[:-1]] + [(parts[-1], row.reason)]
    return [(portable(line), reason) for line, reason in lines]


def _latex_sentence(words: Sentence) -> str:
    return _sentence(words, latex_text, lambda formula: f"${' '.join(broken(formula, _PAGE_EMS - 4))}$")


def _latex_rows(rows: Sequence[Row]) -> str:
    lines = []
    for line, reason in _lines(rows):
        text = _latex_sentence(reason)
        if sum(2 * width(word) if isinstance(word, Formula) else len(word) for word in reason) > _LONG_REASON:
            text = rf"\parbox[t]{{0.45\linewidth}}{{\raggedleft {text}}}"
        # amsmath moves a tag down a line where it would not fit.
        lines.append(line + rf" \tag*{{\small\itshape {text}}}" * bool(text))
    return "\\begin{align*}\n" + " \\\\\n".join(lines) + "\n\\end{align*}"


def aligned(rows: Sequence[Row]) -> str:
    """A display for MathJax or KaTeX."""
    lines = [
        line + (f" && {_sentence(reason, math_text, lambda formula: f' {formula} ')}" if any(reason) else "")
        for line, reason in _lines(rows)
    ]
    return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"


def _latex_verbatim(text: str) -> str:
    """Line by line, since a verbatim environment could be ended by the text itself."""
    lines = [part for line in text.splitlines() for part in textwrap.wrap(line, _COLUMNS - 8) or [""]]
    rows = (r"\mbox{" + latex_text(line).replace(" ", "~") + "}" for line in lines)
    return "\\begin{flushleft}\\small\\ttfamily\n" + " \\\\\n".join(rows) + "\n\\end{flushleft}"


def as_latex(blocks: Iterable[Block]) -> str:
    parts, previous = [], None
    for block in blocks:
        if isinstance(block, Title):
            parts.append(f"\n\\subsection*{{{_latex_sentence(block.words)}}}")
        elif isinstance(block, Paragraph):
            parts.append("\n" * isinstance(previous, Paragraph) + _latex_sentence(block.words))
        elif isinstance(block, Display):
            # A display that opens a paragraph has an empty line above it.
            parts += [r"\vspace{-\baselineskip}"] * isinstance(previous, Title) + [_latex_rows(block.rows)]
        else:
            parts.append(
                f"\n\\begin{{center}}\n{block.latex}\n\\end{{center}}"
                if block.latex
                else _latex_verbatim(block.text)
            )
        previous = block
    return "\n".join(parts).strip() + "\n"


def latex_document(body: str) -> str:
    return f"{_PREAMBLE}{body}\\end{{document}}\n"


def as_markdown(blocks: Iterable[Block], *, notebook: bool = False) -> str:
    """For GitHub, which reads Markdown's escapes between bare dollars; or for a notebook, which does not."""

    def inline(formula: str) -> str:
        safe = notebook or not re.search(r"[_*<>|&$]|\\\W", formula)
        return f"${formula}$" if safe else f"$`{formula}`$"

    parts = []
    for block in blocks:
        if isinstance(block, Title | Paragraph):
            parts.append("### " * isinstance(block, Title) + _sentence(block.words, markdown_text, inline))
        elif isinstance(block, Display):
            parts.append(("$$\n{}\n$$" if notebook else "```math\n{}\n```").format(aligned(block.rows)))
        else:
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", block.text))])
            parts.append(f"{fence}text\n{block.text}\n{fence}")
    return "\n\n".join(parts) + "\n"
