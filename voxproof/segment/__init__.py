"""From a real frame to objects: back-projection, the supporting plane, and clusters."""
