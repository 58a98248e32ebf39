"""Whether PyTorch can use this machine's NVIDIA card. Training on the CPU beside an idle card would waste hours."""

import os
import re
import shutil
import subprocess
import warnings
from pathlib import Path
from typing import NamedTuple

import torch

from voxproof.errors import VoxproofError

_PCI_DEVICES = Path("/sys/bus/pci/devices")
_NO_DEVICES = 6  # nvidia-smi's exit status where a job scheduler or a container hides every card
_NONE_VISIBLE = ("", "-1", "NoDevFiles")
_OLDEST_DRIVERS = {11: 450, 12: 525, 13: 580}  # by CUDA's major version
_OLDER_BUILD = (
    "install a PyTorch built for an older CUDA (`uv pip install --reinstall --torch-backend cu126 torch`; "
    "in Docker, `--build-arg CUDA=cu126`)"
)
_MATCHING_BUILD = "install a PyTorch built for it (`uv pip install --reinstall --torch-backend auto torch`)"


class CardFault(NamedTuple):
    """Why a card cannot be used, and what would mend that."""

    cause: str
    remedy: str


def _card_on_bus() -> bool:
    return any(
        (device / "vendor").read_text().strip() == "0x10de" and (device / "class").read_text().startswith("0x03")
        for device in _PCI_DEVICES.glob("*")
    )


def _unsupported_architecture() -> tuple[str, str] | None:
    """Compiled code runs on later cards of its own major version, and PTX ("compute") on any later card."""
    card = int(os.environ.get("LOCAL_RANK", "0"))
    if card >= torch.cuda.device_count():
        return f"process {card} has no card, as PyTorch sees {torch.cuda.device_count()}", "start one process a card"
    major, minor = torch.cuda.get_device_capability(card)
    code = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    built = [(kind, (int(first), int(last))) for kind, first, last in code]
    if not built or any(each <= (major, minor) and (kind == "compute" or each[0] == major) for kind, each in built):
        return None
    name, listed = torch.cuda.get_device_name(card), ", ".join(torch.cuda.get_arch_list())
    too_old = all((major, minor) < each for _, each in built)
    cause = f"the {name} is sm_{major}{minor}, and PyTorch {torch.__version__} is built for {listed}"
    return cause, _OLDER_BUILD if too_old else _MATCHING_BUILD


def _unseen_card() -> tuple[str, str] | None:
    """What the driver's own tool says of a card that PyTorch does not see."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible in _NONE_VISIBLE or not (tool := shutil.which("nvidia-smi")):
        return None
    query = [tool, "--query-gpu=name,driver_version", "--format=csv,noheader"]
    answer = subprocess.run(query, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    line = answer.stdout.strip().partition("\n")[0]
    if answer.returncode == _NO_DEVICES or not line:
        return None
    if answer.returncode:
        # A cluster's CPU nodes often have the tool and no card.
        fault = f"the NVIDIA driver does not work ({line})", "restart the machine, or install the driver again"
        return fault if _card_on_bus() else None
    name, _, driver = line.rpartition(", ")
    if not (cuda := torch.version.cuda):
        return f"there is a {name}, but PyTorch {torch.__version__} is built without CUDA", _MATCHING_BUILD
    needed, series = _OLDEST_DRIVERS.get(int(cuda.partition(".")[0]), 0), driver.partition(".")[0]
    if series.isdecimal() and int(series) < needed:
        cause = f"the {name} has driver {driver}, and this PyTorch's CUDA {cuda} needs {needed} or later"
        return cause, f"update the driver, or {_OLDER_BUILD}"
    if visible is not None:
        return f"there is a {name}, but PyTorch sees no card with CUDA_VISIBLE_DEVICES={visible}", "correct or unset it"
    return f"CUDA {cuda} cannot start on the {name} with driver {driver}", f"update the driver, or {_MATCHING_BUILD}"


def card_fault() -> CardFault | None:
    """Why PyTorch cannot use the card. None if it can, if there is none, or if CUDA_VISIBLE_DEVICES hides them all."""
    with warnings.catch_warnings(action="ignore"):  # PyTorch's own account of these faults runs to many lines
        found = _unsupported_architecture() if torch.cuda.is_available() else _unseen_card()
    return CardFault(found[0], f'{found[1]}, or set CUDA_VISIBLE_DEVICES="" to use the CPU') if found else None


def choose_device() -> str:
    """Return "cuda" or "cpu". A card that is present but cannot be used is a VoxproofError, which says why."""
    if fault := card_fault():
        raise VoxproofError(f"cannot use the GPU: {fault.cause}. To mend this, {fault.remedy}")
    return "cuda" if torch.cuda.is_available() else "cpu"
