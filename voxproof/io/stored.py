"""Reading the JSON files that voxproof stores. Each has a `format` number."""

from pathlib import Path

import msgspec

from voxproof.errors import VoxproofError, errors_about
from voxproof.settings import Settings, require


class _Versioned(msgspec.Struct):
    format: int


def read_stored[Stored: Settings](kind: type[Stored], path: Path, newest: int) -> Stored:
    """A file from a later release is refused as such, before its unknown keys are."""
    with errors_about(path):
        content = path.read_bytes()
    try:
        found = msgspec.json.decode(content, type=_Versioned).format
    except msgspec.DecodeError as error:
        raise VoxproofError(f"{path}: {error}") from None
    require(found <= newest, f"{path} has format {found}, and this voxproof reads up to {newest}: upgrade it")
    return kind.from_json(content, path)
