"""A real frame to objects: back-projection, the supporting plane, and separating what stands on it."""

from voxproof.segment.boxes import Box
from voxproof.segment.camera import DepthCamera, read_camera
from voxproof.segment.frame import Frame
from voxproof.segment.scene import Scene, Segment, segment

__all__ = ["Box", "DepthCamera", "Frame", "Scene", "Segment", "read_camera", "segment"]
