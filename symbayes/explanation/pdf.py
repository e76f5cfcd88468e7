"""Running TeX."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from symbayes.errors import SymbayesError

_SECONDS = 120


def compile_pdf(document: str, path: Path) -> str:
    """Write the PDF of a LaTeX document, and give TeX's log."""
    if shutil.which("pdflatex") is None:
        raise SymbayesError(
            "A PDF needs pdflatex, which is not on the path. Install TeX, or save a .tex file."
        )
    with tempfile.TemporaryDirectory() as name:
        source = Path(name, "derivation.tex")
        source.write_text(document, encoding="utf-8")
        command = ["pdflatex", "-no-shell-escape", "-interaction=batchmode", "-halt-on-error", source.name]
        try:
            run = subprocess.run(
                command, cwd=name, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS
            )
        except subprocess.TimeoutExpired:
            raise SymbayesError(f"pdflatex took more than {_SECONDS} seconds. Save a .tex file.") from None
        log_file = source.with_suffix(".log")
        log = (
            log_file.read_text(errors="replace") if log_file.exists() else run.stderr.decode(errors="replace")
        )
        if run.returncode:
            cause = next((line for line in log.splitlines() if line.startswith("!")), log).strip("! \n")
            raise SymbayesError(f"pdflatex failed: {cause} Check any LaTeX of your own, or save a .tex file.")
        shutil.copyfile(source.with_suffix(".pdf"), path)
    return log
