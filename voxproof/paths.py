"""Where voxproof keeps things."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """Everything here can be made again, so it may be deleted whenever no command is running."""
    return Path(os.environ.get("VOXPROOF_CACHE") or platformdirs.user_cache_path("voxproof")).absolute()


def caffe_folder() -> Path:
    """Where `voxproof setup` installs Caffe."""
    return platformdirs.user_data_path("voxproof") / "caffe"


def shipped(name: str) -> Path:
    """The `layers` or `prototxt` folder: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name
