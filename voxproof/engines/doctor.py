"""What this machine has, and how to mend what it lacks."""

import shutil
import sys
from dataclasses import dataclass
from importlib.util import find_spec

from voxproof import __version__
from voxproof.engines.caffe import install
from voxproof.errors import VoxproofError
from voxproof.parallel import cores
from voxproof.paths import cache_folder


@dataclass(frozen=True)
class Finding:
    """`remedy` is empty where nothing is amiss."""

    subject: str
    found: str
    remedy: str = ""


def _caffe() -> list[Finding]:
    from voxproof.engines.caffe.engine import CaffeEngine

    try:
        caffe = install.find_caffe()
        if caffe is None:
            return [Finding("Caffe", "not found", "run `voxproof setup`, or set CAFFE_ROOT to your own build")]
        version = CaffeEngine().describe()["version"]
    except VoxproofError as error:
        return [Finding("Caffe", "does not run", str(error))]
    device = "on the GPU" if caffe.sees_gpu() else "CUDA build, no card" if caffe.has_cuda else "CPU only"
    launcher = install.launcher_path()
    if not install.has_launcher():
        command = Finding("caffe command", "no launcher", "run `voxproof setup`")
    elif shutil.which("caffe") != str(launcher):
        command = Finding("caffe command", f"{launcher}, not first on PATH", "activate the environment")
    else:
        command = Finding("caffe command", str(launcher))
    return [Finding("Caffe", f"{version}, {device}: {caffe.binary}"), command]


def _torch() -> list[Finding]:
    driver = shutil.which("nvidia-smi")
    if not find_spec("torch"):
        gpu = "an NVIDIA driver, unused without PyTorch" if driver else "none"
        return [Finding("PyTorch", "not found", "install voxproof with its `torch` extra"), Finding("GPU", gpu)]
    import torch

    from voxproof.engines.torch.card import card_fault

    if fault := card_fault():
        card = Finding("GPU", *fault)
    elif torch.cuda.is_available():
        card = Finding("GPU", ", ".join(torch.cuda.get_device_name(i) for i in range(torch.cuda.device_count())))
    else:
        card = Finding("GPU", "none")
    return [Finding("PyTorch", str(torch.__version__)), card]


def examine() -> tuple[list[Finding], list[str]]:
    """The findings, and the engines that work, the default first."""
    caffe, torch = _caffe(), _torch()
    # PyTorch refuses to start beside a card that it cannot use, but Caffe needs no launcher.
    needs = {"torch": torch, "caffe": caffe[:1]}
    engines = [name for name, found in needs.items() if not any(each.remedy for each in found)]
    findings = [
        Finding("voxproof", f"{__version__} on Python {sys.version.split()[0]}, {cores()} cores"),
        *caffe,
        *torch,
        Finding("Engines", ", ".join(engines) or "none"),
        Finding("Cache", str(cache_folder())),
    ]
    return findings, engines
