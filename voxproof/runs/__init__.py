"""Run folders and exports on disk, and finding a model by name."""
