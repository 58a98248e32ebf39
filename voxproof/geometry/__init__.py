"""Clouds and meshes, and the geometry that every other package does with them."""
