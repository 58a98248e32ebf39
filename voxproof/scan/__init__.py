"""Meshes to clouds: cameras, ray casting and the voxel filter."""
