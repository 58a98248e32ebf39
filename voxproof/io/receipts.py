"""A hidden file beside an output that has no room for a mark, by which a later command knows it as its own."""

from pathlib import Path

from voxproof.io.atomic import write_text
from voxproof.io.stored import checksum

FORMAT = 1


def _receipt(path: Path, source: str) -> tuple[Path, str]:
    return path.with_name(f".{path.name}.voxproof"), f"voxproof receipt {FORMAT} {source} {checksum(path)}\n"


def leave_receipt(path: Path, source: str) -> None:
    """Record that `path`, as it is now, was made from `source`, which is a hash of the inputs' names."""
    write_text(*_receipt(path, source))


def may_replace(path: Path, source: str) -> bool:
    """Whether `path` is free, or was made from `source` and has not been edited since."""
    if not path.is_file():
        return not path.exists()
    receipt, text = _receipt(path, source)
    return receipt.is_file() and receipt.read_bytes() == text.encode()
