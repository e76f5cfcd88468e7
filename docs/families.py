"""Write families.md from the families' own declarations: python3 run.py docs/families.py"""

import inspect
from pathlib import Path

import symbayes as sb
from symbayes.distributions.family import Shorthand

INTRODUCTION = """# Families

A family is a density with a name: `sb.Gamma(theta, shape=a, rate=b)`. Its parameters are given by keyword,
because books and libraries disagree about their order and meaning. Where a parameter has several spellings,
give one; `.parameters` uses the first. To add a family, see [the
architecture](architecture.md#add-a-family).

`docs/families.py` writes this page from the code.
"""
HEADER = "| name | keywords | density |\n|---|---|---|"


def row(name: str, constructor: type) -> str:
    spellings = {other: way.keyword for other, way in constructor.spellings.items()}
    spellings |= getattr(constructor, "inverted", None) or {}
    keywords = [
        " or ".join(
            f"`{each}`"
            for each in [keyword, *(other for other, first in spellings.items() if first == keyword)]
        )
        for keyword in constructor.keywords
    ]
    summary = " ".join(inspect.getdoc(constructor).partition("\n\n")[0].split()).partition(" Give ")[0]
    escaped = summary.replace("|", r"\|").replace("*", r"\*")
    return f"| `{name}` | {', '.join(keywords)} | {escaped} |"


def page() -> str:
    own = {name: each for name in sorted(sb.__all__) if hasattr(each := getattr(sb, name), "keywords")}
    general = [row(name, each) for name, each in own.items() if not issubclass(each, Shorthand)]
    special = [row(name, each) for name, each in own.items() if issubclass(each, Shorthand)]
    note = (
        "\n## Special cases\n\nEach of these constructs a density of a general family, "
        "or a truncation or a transform of one.\n"
    )
    return "\n".join([INTRODUCTION, HEADER, *general, note, HEADER, *special, ""])


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page(), encoding="utf-8")
