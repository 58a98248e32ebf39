"""Batches for both engines and for any PyTorch loop."""
