#!/usr/bin/env python3
"""Run Python with symbayes installed, in a virtual environment that is made on first use.

    python3 run.py derivations/paris_births.py
    python3 run.py --with test -m pytest

`--with` names extras from pyproject.toml. The environment is .venv, or $SYMBAYES_VENV.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent


def main(arguments: list[str]) -> int:
    extras, arguments = (
        (f"[{arguments[1]}]", arguments[2:]) if arguments[:1] == ["--with"] else ("", arguments)
    )
    home = Path(os.environ.get("SYMBAYES_VENV", ROOT / ".venv"))
    python = home / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        venv.create(home, with_pip=True)
    installed, wanted = home / f"installed{extras}", (ROOT / "pyproject.toml").read_bytes()
    if not installed.exists() or installed.read_bytes() != wanted:
        print(f"Installing symbayes{extras} into {home} ...", file=sys.stderr)
        install = [
            python,
            "-m",
            "pip",
            "install",
            "--quiet",
            "--disable-pip-version-check",
            "-e",
            f"{ROOT}{extras}",
        ]
        if status := subprocess.call(install):
            return status
        installed.write_bytes(wanted)
    return subprocess.call([python, *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
