"""Reading what voxproof stores: JSON files, each with a `format` number, and files with checksums."""

import hashlib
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


def checksum(path: Path) -> str:
    with errors_about(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def verify(path: Path, expected: str | None) -> None:
    """Refuse a file that is not what was stored. Files of format 1 have no checksum to expect."""
    require(
        expected in (None, checksum(path)), f"{path} is damaged or has been changed: its checksum is not the stored one"
    )
