"""Running a script of experiments/."""

import os
import subprocess
import sys
from pathlib import Path

SCRIPTS = Path(__file__).parents[2] / "experiments"


def script(name, *arguments, cwd=None):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    command = [SCRIPTS / f"{name}.sh", *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=environment, cwd=cwd)
