"""Real Caffe and PyTorch, behind one interface."""

from importlib.util import find_spec

from voxproof.engines.base import Engine
from voxproof.settings import require, require_choice

ENGINES = ("caffe", "torch")
PRECISIONS = ("auto", "float32", "mixed")


def get_engine(name: str | None = None, precision: str = "auto") -> Engine:
    """torch where it is installed, else Caffe. `auto` precision is mixed on a GPU under torch, and else float32."""
    name = name or ("torch" if find_spec("torch") else "caffe")
    require_choice("the engine", name, ENGINES)
    require_choice("the precision", precision, PRECISIONS)
    if name == "caffe":
        from voxproof.engines.caffe.engine import CaffeEngine

        require(precision != "mixed", "Caffe has no mixed precision")
        return CaffeEngine()
    require(find_spec("torch"), "the torch engine needs PyTorch: install voxproof with its `torch` extra")
    from voxproof.engines.torch.engine import TorchEngine

    return TorchEngine(precision)
