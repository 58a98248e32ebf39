"""The plan of a run, and the one training loop."""
