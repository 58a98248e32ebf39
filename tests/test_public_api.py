import ast
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import voxproof


def test_importing_is_quick_and_lists_every_name():
    code = "import sys, voxproof; print('evaluate' in dir(voxproof), 'numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "True False\n"
    stub = ast.parse(Path(voxproof.__file__).with_suffix(".pyi").read_text())
    assert {alias.name for node in stub.body for alias in getattr(node, "names", ())} == set(voxproof.__all__)
    assert Path(voxproof.__file__).with_name("py.typed").exists()


@pytest.mark.parametrize("name", voxproof.__all__)
def test_a_public_name_has_an_example_and_explains_its_parameters(name):
    public = getattr(voxproof, name)
    assert "Example:" in public.__doc__
    if inspect.isfunction(public):
        assert [each for each in inspect.signature(public).parameters if each not in public.__doc__] == []
