"""A real frame to objects: back-projection, the supporting plane, and separating what stands on it."""

from voxproof.segment.boxes import Box
from voxproof.segment.camera import DepthCamera, read_camera
from voxproof.segment.files import read_frames, read_mask
from voxproof.segment.frame import Frame
from voxproof.segment.scene import Scene, Segment, segment

__all__ = ["Box", "DepthCamera", "Frame", "Scene", "Segment", "read_camera", "read_frames", "read_mask", "segment"]
