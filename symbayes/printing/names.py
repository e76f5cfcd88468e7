"""Symbols as a person would write them, and users' text kept as text."""

import re
import unicodedata

_GREEK = (
    "alpha beta gamma delta epsilon varepsilon zeta eta theta vartheta iota kappa lambda mu nu xi pi rho "
    "sigma tau upsilon phi varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon "
    "Phi Psi Omega ell"
)
_LETTERS = {name: "\\" + name for name in _GREEK.split()} | {
    "eps": r"\varepsilon",
    **dict.fromkeys(("lam", "lamda", "lambd", "lmbda"), r"\lambda"),
    **dict.fromkeys(("Lam", "Lamda"), r"\Lambda"),
}
_ACCENTS = {"bar": r"\bar", "mean": r"\bar", "hat": r"\hat", "tilde": r"\tilde"}
# These are followed by a 2 when they are squared, and other letters when they are numbered.
_SCALES = ("sigma", "tau", "s", "chi", "σ", "τ")  # noqa: RUF001

_BOTH_MODES = {char: "\\" + char for char in "%&_$#{}"}
_IN_TEXT = _BOTH_MODES | {
    "\\": r"\textbackslash{}",
    "^": r"\^{}",
    "~": r"\~{}",
    "`": r"\`{}",
    '"': "''",
    **{char: f"${char}$" for char in "<>|"},
}
_IN_MATH = _BOTH_MODES | {
    "\\": r"{\backslash}",
    "^": r"{\wedge}",
    "~": r"{\sim}",
    "`": r"\grave{}",
    '"': "''",
    " ": r"\ ",
    "-": r"\text{-}",
    "<": "{<}",
    ">": "{>}",
    "|": r"{\vert}",
}
_TEXT_ACCENTS = {"\u0300", "\u0301", "\u0302", "\u0303", "\u0308", "\u030a", "\u030c", "\u0327"}


def _letter(word: str) -> str | None:
    """One Latin or Greek letter, typed as itself or by its name."""
    if len(word) != 1:
        return _LETTERS.get(word)
    if word.isascii():
        return word if word.isalpha() else None
    greek = re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(word, ""))
    return greek and _LETTERS.get(greek[2].lower() if greek[1] == "SMALL" else greek[2].title())


def _character(char: str, *, math: bool) -> str:
    if char.isspace():
        char = " "
    if char.isascii() and char.isprintable():
        return (_IN_MATH if math else _IN_TEXT).get(char, char)
    if letter := _letter(char):
        return f"{{{letter}}}" if math else f"${letter}$"
    base, *marks = list(unicodedata.normalize("NFD", char))
    known = char in "ßæÆøØ£" or (base.isascii() and ord(char) < 0x180 and len(_TEXT_ACCENTS & {*marks}) == 1)
    # pdflatex stops at a character that its fonts lack.
    text = char if known else f"[U+{ord(char):04X}]"
    return rf"\text{{{text}}}" if math else text


def latex_text(text: str) -> str:
    r"""Any text, for LaTeX's text mode.

    >>> print(latex_text("50% of a_b"))
    50\% of a\_b
    """
    return "".join(_character(char, math=False) for char in text)


def math_text(text: str) -> str:
    r"""Any text, upright within a formula, in a form that LaTeX, MathJax and KaTeX all read.

    >>> print(math_text("flat prior"), math_text("R&D"))
    \text{flat prior} \mathrm{R\&D}
    """
    if re.fullmatch(r"[A-Za-z0-9 ,.;:'()/+=-]*", text):
        return rf"\text{{{text}}}"
    return rf"\mathrm{{{''.join(_character(char, math=True) for char in text)}}}"


def markdown_text(text: str) -> str:
    r"""Any text, for a line of Markdown.

    >>> print(markdown_text("a_b <i> $5"))
    a\_b \<i\> \$5
    """
    return re.sub(r"([\\`*_\[\]<>&$#|~])", r"\\\1", re.sub(r"\s", " ", text))


def symbol_latex(name: str, indices: tuple[str, ...] = ()) -> str:
    r"""A name in mathematics, with any `indices` (already LaTeX) after its own subscripts.

    >>> print(*map(symbol_latex, ["sigma2", "lam", "theta_0", "conversion_rate", "x_new", "p_hat"]))
    \sigma^{2} \lambda \theta_{0} \text{conversion rate} x_{\text{new}} \hat{p}
    """
    if entry := re.fullmatch(r"(\w+)\[([0-9]+)\]", name):
        name, indices = entry[1], (entry[2], *indices)
    bare = name.rstrip("'")
    head, *words = bare.removesuffix("_").split("_")
    stem, accent, digits = re.fullmatch(r"(?s)(.*?)(bar|hat|)([0-9]*)", head).groups()  # type: ignore[union-attr]
    # "what" and "that" are words.
    letter = None if accent and len(stem) == 1 and stem not in "xyzp" else _letter(stem)
    plain = all(word.isalnum() for word in (head, *words))
    if letter is None or not plain:
        numbered = plain and words and (words[-1].isdigit() or _letter(words[-1]))
        if numbered:
            indices = (_subscript(words.pop()), *indices)
        text = math_text(" ".join((head, *words)) if plain else name)
        return _scripted(text, indices, "'" * (len(name) - len(bare)) * plain)
    power = "'" * (len(name) - len(bare))
    if digits == "2" and stem in _SCALES:
        digits, power = "", "2" + power
    subscripts = [digits] * bool(digits)
    for word in [accent] * bool(accent) + words:
        if word in _ACCENTS:
            letter = f"{_ACCENTS[word]}{{{letter}}}"
        elif word == "scatter":
            letter, subscripts = "S", [letter, *subscripts]
        elif word in ("sq", "squared", "star"):
            power += r"\ast " if word == "star" else "2"
        else:
            subscripts.append(_subscript(word))
    return _scripted(letter, (*subscripts, *indices), power)


def _subscript(word: str) -> str:
    return word if word.isascii() and word.isdigit() else _letter(word) or math_text(word)


def _scripted(base: str, subscripts: tuple[str, ...], power: str) -> str:
    joint = "" if all(len(each) == 1 and each.isalpha() for each in subscripts) else ","
    below = f"_{{{joint.join(subscripts)}}}" if subscripts else ""
    return base + below + ("^{" + power.replace("'", r"\prime ").strip() + "}" if power else "")
