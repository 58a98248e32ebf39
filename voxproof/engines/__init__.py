"""Real Caffe and PyTorch, behind one interface."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import TYPE_CHECKING

from voxproof.errors import VoxproofError
from voxproof.progress import log
from voxproof.settings import require, require_choice

if TYPE_CHECKING:
    from voxproof.engines.base import Engine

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


def engine_for[Read](read: Callable[[Engine], Read], name: str | None, precision: str) -> tuple[Engine, Read]:
    """The engine, and what `read` makes of a net with it. If none is named and torch refuses the net, it is Caffe."""
    engine = get_engine(name, precision)
    try:
        return engine, read(engine)
    except VoxproofError as refusal:
        if name or engine.name == "caffe":
            raise
        try:
            caffe = get_engine("caffe", precision)
        except VoxproofError:
            raise refusal from None
        result = read(caffe)  # If Caffe refuses it too, its reason is the one that counts.
        log.info("Using Caffe, because %s", refusal)
        return caffe, result
