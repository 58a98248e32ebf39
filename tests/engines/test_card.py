"""A card that PyTorch cannot use. A script plays nvidia-smi, and PyTorch's answers are patched."""

import pytest
import torch

from voxproof.engines import doctor, get_engine
from voxproof.engines.torch import card
from voxproof.errors import VoxproofError

BUILT_FOR = ["sm_75", "sm_80", "sm_90a", "sm_120", "compute_120"]


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def set_up(says="Tesla T4, 580.65.06", status=0, cuda="13.2", capability=None, visible=None, vendor="0x10de"):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{says}'\nexit {status}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
        (device := tmp_path / "pci" / "0000:01:00.0").mkdir(parents=True)
        (device / "vendor").write_text(f"{vendor}\n")
        (device / "class").write_text("0x030200\n")
        monkeypatch.setattr(card, "_PCI_DEVICES", device.parent)
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        if visible is not None:
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(capability))
        monkeypatch.setattr(torch.cuda, "device_count", lambda: int(bool(capability)))
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Tesla V100")
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: BUILT_FOR)

    return set_up


@pytest.mark.parametrize(
    ("state", "cause", "remedy"),
    [
        ({"says": "Tesla T4, 535.104.05"}, "driver 535.104.05, and this PyTorch's CUDA 13.2 needs 580", "CUDA=cu126"),
        ({"cuda": None}, "built without CUDA", "--torch-backend auto"),
        ({"capability": (7, 0)}, "Tesla V100 is sm_70", "CUDA=cu126"),
        ({"capability": (10, 0)}, "is sm_100", "--torch-backend auto"),
        ({"says": "Driver/library version mismatch", "status": 18}, "version mismatch", "restart"),
        ({"visible": "7"}, "CUDA_VISIBLE_DEVICES=7", "unset"),
        ({}, "CUDA 13.2 cannot start on the Tesla T4", "update the driver"),
    ],
)
def test_the_engine_stops_and_the_doctor_says_the_same(machine, monkeypatch, state, cause, remedy):
    machine(**state)
    monkeypatch.setattr(doctor.install, "find_caffe", lambda: None)
    with pytest.raises(VoxproofError) as error:
        get_engine("torch")
    findings, engines = doctor.examine()
    (gpu,) = (each for each in findings if each.subject == "GPU")
    assert cause in gpu.found and remedy in gpu.remedy and 'CUDA_VISIBLE_DEVICES=""' in gpu.remedy
    assert gpu.found in str(error.value) and gpu.remedy in str(error.value) and "\n" not in str(error.value)
    assert not engines


@pytest.mark.parametrize(
    ("state", "device"),
    [
        ({"visible": ""}, "cpu"),
        ({"visible": "-1"}, "cpu"),
        ({"says": "No devices were found", "status": 6}, "cpu"),
        ({"says": "NVIDIA-SMI has failed", "status": 9, "vendor": "0x8086"}, "cpu"),
        *(({"capability": capability}, "cuda") for capability in ((7, 5), (8, 9), (9, 0), (13, 0))),
    ],
)
def test_a_usable_card_no_card_or_a_wish_for_the_cpu(machine, state, device):
    machine(**state)
    assert get_engine("torch").device == device
