"""The noise and occlusion paper's experiments."""
