"""Serves batches to the Caffe layer, which runs under an older Python.

    python -m voxproof.feed.worker JSON FD FIRST STEP

The two share a ring of slots in the file FD. The worker writes one JSON line when it is ready, then one for each slot
that it has filled, and the layer answers with a byte for each slot that it has emptied.
"""

import json
import mmap
import os
import signal
import sys
from contextlib import suppress

from voxproof.errors import VoxproofError
from voxproof.feed.batches import BatchSource
from voxproof.feed.settings import Feed

SLOTS = 2


def _send(**message: object) -> None:
    os.write(sys.stdout.fileno(), json.dumps(message).encode() + b"\n")


def serve(parameters: str, descriptor: int, first: int, step: int) -> None:
    source = BatchSource(Feed.from_json(parameters or "{}", "param_str"))
    slot_bytes = sum(array.nbytes for array in source.batch(first))
    os.posix_fallocate(descriptor, 0, SLOTS * slot_bytes)
    ring = mmap.mmap(descriptor, SLOTS * slot_bytes)
    _send(about=source.describe(), tops=source.feed.tops, shapes=source.feed.shapes)
    for count, batch in enumerate(source.stream(first, step=step)):
        # Caffe never says goodbye: the end of the input is the sign that it has gone.
        if count >= SLOTS and not os.read(sys.stdin.fileno(), 1):
            return
        offset = count % SLOTS * slot_bytes
        ring.seek(offset)
        for array in batch:
            ring.write(array.data)
        _send(offset=offset)


def main() -> None:
    # On Ctrl-C, Caffe finishes its iteration and takes a snapshot, and needs batches until then.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(BrokenPipeError):
        try:
            serve(sys.argv[1], *map(int, sys.argv[2:]))
        except (VoxproofError, OSError, MemoryError) as error:
            _send(error=str(error))


if __name__ == "__main__":
    main()
