"""Other people's weights, from the Hugging Face hub or from a folder."""

from pathlib import Path

import numpy as np

from voxproof.errors import VoxproofError, errors_about
from voxproof.io.libraries import damage_as_message, require_extra

FILE_NAME = "model.safetensors"


def _downloaded(repository: str) -> Path:
    require_extra("pretrained", f"the weights of {repository}", "huggingface_hub", "safetensors")
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, FILE_NAME))
    except Exception as error:  # The hub and its two transports share no exception.
        advice = f"get its {FILE_NAME} another way, and name its folder with --pretrained"
        raise VoxproofError(f"{repository} could not be downloaded ({type(error).__name__}): {advice}") from error


def read_safetensors(source: str | Path) -> dict[str, np.ndarray]:
    """A checkpoint's arrays by name. The format holds no code.

    Args:
        source: A `Path` is a `.safetensors` file, or a folder with `model.safetensors`. A string is a model's name on
            the Hugging Face hub, which is downloaded once into that library's own cache.

    Example:
        `read_safetensors("timm/resnet18.a1_in1k")["conv1.weight"].shape` is (64, 3, 7, 7).
    """
    path = _downloaded(source) if isinstance(source, str) else weights_file(source)
    require_extra("pretrained", "pretrained weights", "safetensors")
    from safetensors.numpy import load

    with errors_about(path), damage_as_message("a safetensors"):
        return load(path.read_bytes())


def weights_file(source: Path) -> Path:
    return source / FILE_NAME if source.is_dir() else source
