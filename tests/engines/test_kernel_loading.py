"""The torch engine is a good guest in a process that uses Numba too."""

import subprocess
import sys

CODE = """
import os, sys
from voxproof.engines import get_engine
from voxproof.engines.torch import kernels

get_engine("torch")
kernels.pointwise_max  # a GPU's only kernels are plain PyTorch
assert "numba" not in sys.modules, "Numba loaded with the engine"

import numba

def settings():
    config = {name: value for name, value in vars(numba.config).items() if name.isupper()}
    return repr(config), dict(os.environ), list(sys.meta_path), [name for name, each in sys.modules.items() if not each]

before = settings()
assert all(callable(getattr(kernels, name)) for name in kernels.__all__)
assert settings() == before, "the kernels changed a setting"
assert not numba.np.ufunc.parallel._is_initialized, "the kernels chose Numba's threading layer"
"""


def test_the_cpu_kernels_load_when_used_and_change_no_setting():
    done = subprocess.run([sys.executable, "-c", CODE], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
