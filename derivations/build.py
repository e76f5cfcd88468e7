"""Write each script's Markdown beside it, and put them all in one PDF.

A script's docstring is its title and its introduction. It sets `derivation`; or it sets `DATA` to the name
of a file, and defines `derive(path)`.
"""

import argparse
import runpy
from pathlib import Path
from typing import NamedTuple

import symbayes as sb
from symbayes.explanation.pdf import compile_pdf
from symbayes.printing.formats import latex_document
from symbayes.printing.names import latex_text, markdown_text

FOLDER = Path(__file__).parent
INDEX = (FOLDER / "README.md").read_text(encoding="utf-8")
SCRIPTS = sorted(
    set(FOLDER.glob("*.py")) - {FOLDER / "build.py"}, key=lambda path: INDEX.find(f"[{path.stem}]")
)


class Entry(NamedTuple):
    script: Path
    title: str
    introduction: str
    derivation: sb.Derivation

    def markdown(self):
        source = f"Written by [{markdown_text(self.script.name)}]({self.script.name})."
        introduction = markdown_text(self.introduction)
        return f"# {markdown_text(self.title)}\n\n{introduction}\n\n{source}\n\n{self.derivation.markdown()}"

    def latex(self):
        heading = f"\\section{{{latex_text(self.title)}}}"
        return f"{heading}\n{latex_text(self.introduction)}\n\n{self.derivation.latex()}\n"


def run(script, data=None):
    """The script's entry; None if it needs a file that is not in the folder `data`."""
    names = runpy.run_path(str(script))
    if "DATA" in names and not (data and Path(data, names["DATA"]).exists()):
        return None
    derivation = names["derive"](Path(data, names["DATA"])) if "DATA" in names else names["derivation"]
    title, _, introduction = names["__doc__"].partition("\n")
    return Entry(script, title, " ".join(introduction.split()), derivation)


def write_pdf(entries, path):
    return compile_pdf(latex_document("".join(entry.latex() for entry in entries)), Path(path))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", metavar="FOLDER", help="the folder of hibbs.csv and titanic_counts.csv")
    parser.add_argument("--pdf", metavar="FILE", help="also write one PDF, which needs pdflatex")
    options = parser.parse_args()
    entries = []
    for script in SCRIPTS:
        if entry := run(script, options.data):
            script.with_suffix(".md").write_text(entry.markdown(), encoding="utf-8")
            entries.append(entry)
        print(script.name if entry else f"{script.name} is left out: its data are not in --data")
    if options.pdf:
        write_pdf(entries, options.pdf)


if __name__ == "__main__":
    main()
