"""Making one tree of files from another, so that the work resumes and nobody's files are lost.

Each output's header carries a stamp: hashes of its source's bytes and of the settings. The stamp alone says whether
the output is current, outdated or someone else's, so there is no journal to fall out of step with the files.
"""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from voxproof.errors import VoxproofError
from voxproof.io import pcd, ply
from voxproof.io.atomic import write_bytes
from voxproof.io.files import SUFFIXES, naming
from voxproof.io.geometry import Mesh, Points
from voxproof.io.lock import own_folder
from voxproof.io.points import as_points
from voxproof.io.tree import file_keys, normal_name, relative_files
from voxproof.parallel import run_jobs
from voxproof.progress import log, track
from voxproof.seeding import digest
from voxproof.settings import require

Make = Callable[[Path, str], Iterable[tuple[str, Mesh | Points]]]
"""From a source and its key, each output's addition to the stem and its content. The last must have `Product.last`."""

_STAMP = re.compile(rb"voxproof source (\w+) settings (\w+)")


@dataclass(frozen=True)
class Product:
    """What to make of each file. `settings` is any text that changes when the outputs would."""

    activity: str
    make: Make
    settings: str
    suffix: str = ".pcd"
    last: str = ""


@dataclass
class Outcome:
    """How many sources were made anew and how many were current, and one line for each that failed."""

    made: int = 0
    current: int = 0
    failures: list[str] = field(default_factory=list)


def content_hash(path: Path) -> str:
    with naming(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _stamped(content: Mesh | Points, stamp: str) -> bytes:
    if isinstance(content, Mesh):
        return ply.encode(content).replace(b"\nelement ", f"\ncomment {stamp}\nelement ".encode(), 1)
    encoded = pcd.encode(as_points(content), (0, 0, 0, 1, 0, 0, 0))
    return encoded.replace(b"\nVERSION ", f"\n# {stamp}\nVERSION ".encode(), 1)


@dataclass(frozen=True)
class _Job:
    source: Path
    key: str
    stem: Path
    product: Product
    force: bool

    def output(self, addition: str) -> Path:
        return self.stem.with_name(self.stem.name + addition + self.product.suffix)

    def earlier_source(self, output: Path, settings: str) -> str | None:
        """The hash of the source that `output` was made from with these settings. Any other file is protected."""
        if not output.exists():
            return None
        require(not output.samefile(self.source), f"{self.source}: the output would replace it")
        with output.open("rb") as file:
            stamp = _STAMP.search(file.read(512))
        if stamp and stamp[2].decode() == settings:
            return stamp[1].decode()
        cause = "was made with other settings" if stamp else "exists"
        require(self.force, f"{output}: {cause}; choose another destination, or pass --force to replace it")
        return None

    def run(self) -> bool | str:
        """Whether anything had to be made, or the line that says why it could not be."""
        try:
            source, settings = content_hash(self.source), digest(self.product.settings)[:16]
            if self.earlier_source(self.output(self.product.last), settings) == source:
                return False
            for addition, content in self.product.make(self.source, self.key):
                self.earlier_source(self.output(addition), settings)
                write_bytes(self.output(addition), _stamped(content, f"voxproof source {source} settings {settings}"))
        except VoxproofError as error:
            return str(error)
        return True


def _plan(source: Path, destination: Path, suffix: str) -> list[tuple[Path, str, Path]]:
    """Each source file, its key, and its output's path without the suffix."""
    require(source.exists(), f"{source}: no such file or folder")
    if source.is_file():
        named = destination.suffix.lower() in SUFFIXES and not destination.is_dir()
        require(not named or destination.suffix == suffix, f"{destination}: the output must end in {suffix}")
        return [(source, normal_name(source.stem), destination.with_suffix("") if named else destination / source.stem)]
    inside = destination.resolve().is_relative_to(source.resolve())
    require(not inside, f"{destination} is within {source}, where outputs would be taken for inputs")
    names = relative_files(source)
    require(names, f"{source}: no file here ends in {', '.join(SUFFIXES)}")
    return [
        (source / name, normal_name(key), destination / key) for name, key in zip(names, file_keys(names), strict=True)
    ]


def mirror(
    source: Path,
    destination: Path,
    product: Product,
    force: bool,
    workers: int | None,
    cluster: str | None,
    reported: Collection[str] = (),
) -> Outcome:
    """Make `product` of a file, or of each file of a tree.

    A bad file is logged and counted, unless its line was `reported` before, and the rest go on.
    """
    if cluster:  # Its workers have their own working folders.
        source, destination = source.absolute(), destination.absolute()
    jobs = [_Job(*paths, product, force) for paths in _plan(source, destination, product.suffix)]
    outcome = Outcome()
    with own_folder(destination if source.is_dir() else None, wait=True):
        for result in track(run_jobs(_Job.run, jobs, workers, cluster), product.activity, len(jobs), "files"):
            if not isinstance(result, str):
                outcome.made += result
                outcome.current += not result
            elif result not in reported:
                log.error(result)
                outcome.failures.append(result)
    return outcome
