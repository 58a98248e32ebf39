"""Serves batches to the Caffe layer, which runs under an older Python.

    python -m voxproof.feed.worker JSON FD FIRST STEP

The two share a ring of slots in the file FD. The worker writes one JSON line when it is ready, then one for each slot
that it has filled, and the layer answers with a byte for each slot that it has emptied.
"""

import itertools
import json
import mmap
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np

from voxproof.errors import UserCodeError, VoxproofError
from voxproof.feed import param_str
from voxproof.feed.batches import BatchSource

SLOTS = 2


def _send(**message: object) -> None:
    os.write(1, json.dumps(message).encode() + b"\n")


def serve(parameters: str, descriptor: int, first: int, step: int) -> None:
    feed = param_str.parse(parameters)
    # Whoever gives Caffe a net with Python layers has chosen to run the code that it names.
    for code in feed.own_code:
        code.trust(Path.cwd())
    source = BatchSource(feed)
    about = f"{len(source)} {feed.split} objects of {feed.num_classes} classes from "
    about += " and ".join(str(Path(path).resolve()) for path in feed.sources.paths)
    *starts, slot_bytes = itertools.accumulate((array.nbytes for array in source.batch(first)), initial=0)
    os.posix_fallocate(descriptor, 0, SLOTS * slot_bytes)
    ring = mmap.mmap(descriptor, SLOTS * slot_bytes)
    _send(about=about, tops=feed.tops, shapes=feed.shapes)
    stream = source.stream(first, step=step)
    for count in itertools.count():
        # Caffe never says goodbye: the end of the input is the sign that it has gone.
        if count >= SLOTS and not os.read(sys.stdin.fileno(), 1):
            return
        offset = count % SLOTS * slot_bytes
        slot = tuple(
            np.ndarray(shape, np.float32, ring, offset + start)
            for shape, start in zip(feed.shapes, starts, strict=True)
        )
        if source.undamaged and count * feed.batch_size >= len(source):
            # After one epoch a clean batch is nothing but copying, so it goes straight into the slot.
            stream.close()
            source.batch(first + count * step, out=slot)
        else:
            for place, array in zip(slot, next(stream), strict=True):
                place[...] = array
        _send(offset=offset)


def main() -> None:
    # On Ctrl-C, Caffe finishes its iteration and takes a snapshot, and needs batches until then.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdout = sys.stderr  # What a user's function prints must not reach the layer.
    with suppress(BrokenPipeError):
        try:
            serve(sys.argv[1], *map(int, sys.argv[2:]))
        except (VoxproofError, OSError, MemoryError) as error:
            _send(error=str(error))
        except UserCodeError as error:
            print(error.report(), file=sys.stderr)
            _send(error=f"your code failed while {error}")


if __name__ == "__main__":
    main()
