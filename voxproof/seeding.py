"""Random generators named by what they are for, so that no result depends on order or worker count."""

import hashlib

import numpy as np


def digest(*parts: object) -> str:
    """A short, stable hash of strings, numbers and tuples of them."""
    return hashlib.blake2b(repr(parts).encode(), digest_size=16).hexdigest()


def generator(*parts: str | int) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64(int(digest(*parts), 16)))
