"""Builders that write prototxt, the recipes, and weight files."""
