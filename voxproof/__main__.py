"""`python -m voxproof`, which is also what `torchrun -m voxproof` starts."""

from voxproof.cli import main

main()
