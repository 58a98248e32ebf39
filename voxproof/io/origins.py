"""A destination's record of which source each of its outputs came from.

An output holds no path, so that it is the same wherever it is made. Its stamp therefore cannot tell a source that was
edited from another tree's file of the same name, and this record can. It is a hidden file of JSON lines, which is only
ever appended to. Without it nothing is lost: outputs that are current are adopted again, and the others are protected.
"""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

from voxproof.errors import errors_about
from voxproof.settings import require

RECORD = ".voxproof-sources.jsonl"
FORMAT = 1


class _Place(NamedTuple):
    """Where a source was. The path from the destination still holds when the two have moved together."""

    absolute: str
    relative: str


class Origins:
    """What `source` has made in `folder`. On leaving a `with` block, the changes are added to the record.

    Args:
        folder: The destination.
        source: A tree, or one file.
        planned: The paths from `folder` of the source's outputs.
        present_hash: From one of those, the hash that its file in the source has now.

    Attributes:
        made: For each of the source's earlier outputs, the hash that its file had then.
    """

    def __init__(
        self, folder: Path, source: Path, planned: Collection[str], present_hash: Callable[[str], str | None]
    ) -> None:
        self.folder = folder
        self._place = _Place(str(source.resolve()), os.path.relpath(source.resolve(), folder.resolve()))
        self._recorded = _read(folder / RECORD)
        by_place: dict[_Place, dict[str, str]] = defaultdict(dict)
        for name, (place, content) in self._recorded.items():
            by_place[place][name] = content
        self.made: dict[str, str] = {}
        for place, outputs in by_place.items():
            if self._is_source(place, outputs, planned, present_hash):
                self.made |= outputs
        self._changes: dict[str, str | None] = {
            name: content for name, content in self.made.items() if self._recorded[name][0] != self._place
        }

    def _is_source(
        self, place: _Place, outputs: dict[str, str], planned: Collection[str], hash_of: Callable[[str], str | None]
    ) -> bool:
        """Whether the source is the one that was at `place`, or a copy: by enough files of the same name and hash."""
        if place.absolute == self._place.absolute:
            return True
        gone = not os.path.exists(place.absolute)  # noqa: PTH110 (False, and no error, if it cannot be reached)
        if place.relative == self._place.relative:  # It was moved or copied together with the destination.
            needed = 0 if gone else 1
        else:
            needed = (len(outputs) + 1) // 2 if gone else len(outputs) // 2 + 1
        shared = [name for name in outputs if name in planned]
        matches = (name for name in shared if hash_of(name) == outputs[name])
        return len(shared) >= needed and len(list(islice(matches, needed))) == needed

    def note(self, name: str, anew: bool, content: str) -> None:
        """The source's file of hash `content` has this output. If it was current, it stays with whoever made it."""
        if anew or name not in self._recorded or self._recorded[name][1] != content:
            self.made[name] = self._changes[name] = content

    def forget(self, names: Iterable[str]) -> None:
        self._changes |= dict.fromkeys(names)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._changes and self.folder.is_dir():
            line = json.dumps({"format": FORMAT, **self._place._asdict(), "outputs": self._changes})
            # The line break comes first, so that a line which a full disk cut short spoils no other.
            with errors_about(self.folder / RECORD), (self.folder / RECORD).open("ab") as record:
                record.write(f"\n{line}".encode())


def _read(path: Path) -> dict[str, tuple[_Place, str]]:
    """For each output, the latest word on where its source was and which hash it had."""
    with errors_about(path):
        lines = path.read_bytes().splitlines() if path.exists() else []
    recorded: dict[str, tuple[_Place, str]] = {}
    for line in lines:
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            entry = json.loads(line)
            require(entry["format"] <= FORMAT, f"{path} was written by a later voxproof: upgrade this one")
            place = _Place(str(entry["absolute"]), str(entry["relative"]))
            recorded |= {name: (place, content) for name, content in entry["outputs"].items()}
    return {name: origin for name, origin in recorded.items() if origin[1]}
