"""Sizes beyond which input is refused. Each is far above real use."""

from voxproof.errors import VoxproofError

MAX_POINTS = 500_000_000
MAX_FACES = 100_000_000
MAX_IMPLIED_VALUES = 10_000_000
MAX_POLYGON_CORNERS = 10_000
MAX_COORDINATE = 3e38
MIN_EXTENT = 1e-38
MIN_LEAF = 1e-12
MAX_LEAVES_FROM_ORIGIN = 1e15
MAX_HEADER_BYTES = 1 << 20
MAX_ARCHIVE_BYTES = 32 << 30
MAX_ARCHIVE_MEMBERS = 1_000_000


def check_limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise VoxproofError(f"{count:,} {what} is over the limit of {limit:,}")


def check_held(claimed: int, held: int, what: str) -> None:
    """Call this before allocating anything of a size that a header gave."""
    if claimed > held:
        raise VoxproofError(f"truncated: the header claims {claimed:,} {what}, but the file holds {held:,}")
