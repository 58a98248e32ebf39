#!/usr/bin/env python3
"""Print the path of the Python that `.python-version` names. If there is none, install conda-forge's in `.python`.

`make` runs this before anything is installed, so it needs only the standard library of any Python 3.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VERSION = (ROOT / ".python-version").read_text().strip()
OWN = ROOT / ".python"
# The imports fail on Debian's Python without its venv package, and on an installation that was cut short.
PROBE = f"import sys; assert sys.version.startswith('{VERSION}.')\nimport ensurepip, ssl; print(sys.executable)"
INSTALL = """
import asyncio, sys, rattler
async def install(version, folder):
    wanted = [f"python {version}.* *_cp{version.replace('.', '')}"]
    records = await rattler.solve(["conda-forge"], wanted, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, folder, show_progress=False)
try:
    asyncio.run(install(*sys.argv[1:]))
except Exception as error:
    sys.exit(" ".join(str(error).split()))
"""


def find() -> str:
    for python in filter(None, map(shutil.which, (sys.executable, f"python{VERSION}", f"{OWN}/bin/python"))):
        if found := subprocess.run([python, "-c", PROBE], cwd=ROOT, capture_output=True, text=True).stdout.strip():
            return found
    return ""


def install() -> None:
    print(f"Installing Python {VERSION} from conda-forge into {OWN}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder:
        python = f"{folder}/bin/python"
        for command in (
            [sys.executable, "-m", "venv", folder],
            [python, "-m", "pip", "install", "--quiet", "py-rattler"],
            [python, "-c", INSTALL, VERSION, str(OWN)],
        ):
            if subprocess.run(command, stdout=sys.stderr).returncode:
                return  # The step has said why.


if __name__ == "__main__":
    if not find():
        install()
    print(find() or sys.exit(f"Python {VERSION} could not be installed: put a python{VERSION} on PATH"))
