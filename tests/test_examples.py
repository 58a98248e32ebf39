import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
CASES = {
    "own_corruption": (["DATA", "OUT", 3], "own_corruption.py:shear  0.8"),
    "own_recipe": (["DATA", "OUT", 3], "shadows on 10 objects"),
    "own_pytorch_model": (["DATA", "OUT", 1], "my point net on 10 objects"),
    "arrays": (["OUT", 3], "voxnet on 32 objects"),
}


def test_every_example_is_run_and_keeps_to_public_names():
    assert {path.stem for path in EXAMPLES.glob("*.py")} == CASES.keys()
    for path in EXAMPLES.glob("*.py"):
        assert not re.search(r"from voxproof|import voxproof\.|\._[a-z]", path.read_text())


@pytest.mark.parametrize("name", CASES)
def test_an_example_runs(name, clouds, tmp_path):
    arguments, expected = CASES[name]
    given = [str({"DATA": clouds, "OUT": tmp_path}.get(each, each)) for each in arguments]
    done = subprocess.run([sys.executable, EXAMPLES / f"{name}.py", *given], capture_output=True, text=True)
    assert done.returncode == 0 and re.search(expected, done.stdout), done.stdout + done.stderr
