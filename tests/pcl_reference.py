"""The Point Cloud Library as a reference. Debian's python-pcl needs numpy 1, so it runs under the system Python."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

SYSTEM_PYTHON = "/usr/bin/python3"

_installed = Path("/usr/lib/python3/dist-packages/pcl").is_dir() and shutil.which("pcl_converter") is not None
requires_pcl = pytest.mark.skipif(not _installed and not os.environ.get("CI"), reason="needs python3-pcl and pcl-tools")


def run_pcl(code: str, cwd) -> str:
    """Run `code` in `cwd`, with `pcl` and `np` imported, and return what it printed."""
    return run_pcl_tool(SYSTEM_PYTHON, "-I", "-c", f"import numpy as np\nimport pcl\n{code}", cwd=cwd)


def run_pcl_tool(*command: str, cwd) -> str:
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
