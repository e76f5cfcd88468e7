"""Breaking a LaTeX formula into lines, from an estimate of its width in ems."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_TOKEN = re.compile(
    r"\\(?:left|right)(?![a-z])\s*(?:\\[a-zA-Z]+|\\.|.)|\\(?:begin|end)\{\w+\*?\}|\\[a-zA-Z]+|\\.|.", re.S
)
_ARGUMENTS = {r"\frac": 2, r"\binom": 2, r"\overset": 2, r"\sqrt": 1, "^": 1, "_": 1} | dict.fromkeys(
    (r"\text", r"\mathrm", r"\mathbf", r"\operatorname", r"\bar", r"\hat", r"\tilde", r"\overline"), 1
)
_WIDTHS = {
    " ": 0,
    r"\,": 0.17,
    r"\ ": 0.33,
    r"\quad": 1,
    ",": 0.45,
    ".": 0.28,
    "!": 0.28,
    "/": 0.5,
    "m": 0.88,
    **dict.fromkeys(("+", "-", r"\times", r"\dots", r"\cdots"), 1.25),
    **dict.fromkeys(("=", "<", ">", r"\le", r"\leq", r"\geq", r"\sim", r"\in", r"\propto", r"\approx"), 1.35),
    **dict.fromkeys((r"\log", r"\exp", r"\max", r"\min", r"\det", r"\sin", r"\cos", r"\sum", r"\prod"), 1.8),
    **dict.fromkeys((r"\mid", r"\cdot", r"\int", r"\infty", r"\wedge", r"\vee", r"\cup"), 1),
}
_SCRIPT = 0.72
# Where a line may end, the best places first, and what the next starts with if not that token.
_PLACES = (r"\quad", r"= \approx", ",", r"+ - \times \wedge \cup", r"\, \cdot")
_RANKS = {token: rank for rank, tokens in enumerate(_PLACES) for token in tokens.split()} | {
    " ": len(_PLACES)
}
_RESTARTS = {r"\quad": "", ",": "", " ": "", r"\,": r"\times ", r"\cdot": r"\times "}


@dataclass
class _Box:
    """A token with its arguments; or a group, if it has a `closing` token."""

    token: str
    inside: list[_Box] = field(default_factory=list)
    closing: str = ""

    def __str__(self) -> str:
        return self.token + "".join(map(str, self.inside)) + self.closing


def _parse(tokens: Iterator[str]) -> tuple[list[_Box], str]:
    boxes: list[_Box] = []
    for token in tokens:
        if token == "}" or (token.startswith((r"\end{", r"\right")) and token != r"\rightarrow"):
            return boxes, token
        boxes.append(_box(token, tokens))
    return boxes, ""


def _box(token: str, tokens: Iterator[str]) -> _Box:
    if token == "{" or (token.startswith((r"\begin{", r"\left")) and token != r"\leftarrow"):
        return _Box(token, *_parse(tokens))
    return _Box(token, [_box(next(tokens, ""), tokens) for _ in range(_ARGUMENTS.get(token, 0))])


def _boxes(latex: str) -> list[_Box]:
    return _parse(iter(_TOKEN.findall(latex)))[0]


def _width(boxes: list[_Box]) -> float:
    total = script = 0.0
    for box in boxes:
        size = _box_width(box)
        # A superscript stands over the subscript before it.
        total += max(size - script, 0) if box.token == "^" else size
        script = size if box.token == "_" else 0
    return total


def _box_width(box: _Box) -> float:
    token = box.token
    if token in (r"\frac", r"\binom", r"\overset"):
        return max(map(_box_width, box.inside)) + (1.5 if token == r"\binom" else 0.25)
    if token == r"\text":
        return 0.5 * (len(str(box.inside[0])) - 2)
    if token.startswith(r"\begin"):
        rows = [row.split("&") for row in "".join(map(str, box.inside)).split(r"\\")]
        count = max(map(len, rows))
        return 1 + sum(1 + max(width(row[k]) for row in rows if k < len(row)) for k in range(count))
    if token in "^_":
        return _SCRIPT * _width(box.inside)
    if box.inside or box.closing:
        tall = r"\frac" in str(box) or r"\sum" in str(box)
        return _width(box.inside) + (token == r"\sqrt") + (1.7 if tall else 1) * token.startswith(r"\left")
    return _WIDTHS.get(token, 0.78 if token.isupper() else 0.5 if token.isdigit() else 0.56)


def width(latex: str) -> float:
    return _width(_boxes(latex))


def _opened(boxes: list[_Box], room: float, depth: int = 0) -> list[tuple[int, _Box]]:
    """The boxes with their depths, where any that is too wide is rewritten so that it can be broken."""
    flat: list[tuple[int, _Box]] = []
    for place, box in enumerate(boxes):
        token, parts = box.token, [part.inside for part in box.inside]
        powered = any(after.token == "^" for after in boxes[place + 1 : place + 2])
        pieces: list[str | list[_Box]]
        if _box_width(box) + 4 * powered <= room - 3:
            pieces = []
        elif token.startswith(r"\left"):
            pieces = [r"\Bigl" + token[5:] + " ", box.inside, r"\Bigr" + box.closing[6:]]
        elif token == r"\frac" and str(box.inside[0]) == "{1}":
            pieces = [r"\Bigl[", parts[1], r"\Bigr]^{-1}"]
        elif token == r"\frac":
            pieces = [r"\Bigl[", parts[0], r"\Bigr]", " ", r"\Big/\Bigl[", parts[1], r"\Bigr]"]
        elif token == r"\sqrt":
            pieces = [r"\Bigl[", parts[0], r"\Bigr]^{1/2}"]
        elif token == "{" and not (place and boxes[place - 1].token.startswith("\\")) and not powered:
            pieces = [box.inside]
        else:
            pieces = []
        for piece in pieces:
            flat += [(depth, _Box(piece))] if isinstance(piece, str) else _opened(piece, room - 1, depth + 1)
        flat += [(depth, box)] * (not pieces)
    return flat


def broken(latex: str, room: float) -> list[str]:
    """Lines of at most `room` ems, wherever the formula has places to break."""
    boxes = _boxes(latex)
    if _width(boxes) <= room:
        return [latex]
    rest, start = _opened(boxes, room), ""
    lines: list[str] = []
    while True:
        places, used = [], 2.5 * bool(lines)
        for place, (depth, box) in enumerate(rest):
            spaced = box.token not in "+-" or (place and rest[place - 1][1].token == " ")
            keyword = box.token == "=" and depth
            differential = re.match(
                r"(\\,)? ?d| \\, d", "".join(str(each) for _, each in rest[place : place + 4])
            )
            if box.token in _RANKS and spaced and not (keyword or differential) and used > 4:
                # A nearly empty line is worse than a poor place.
                places.append((used < room / 3, depth, _RANKS[box.token], -place))
            used += _box_width(box) + 0.3 * box.token.startswith(r"\Big")
            if used > room and places:
                break
        else:
            return [*lines, start + "".join(str(box) for _, box in rest).strip()]
        place = -min(places)[-1]
        token = rest[place][1].token
        lines.append(start + "".join(str(box) for _, box in rest[:place]).strip() + "," * (token == ","))
        rest, start = rest[place + 1 :], _RESTARTS.get(token, f"{token} ")
