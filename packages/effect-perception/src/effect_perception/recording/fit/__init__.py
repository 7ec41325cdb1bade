"""The one fit: the camera, shapes, rests, joints and paths that best explain the evidence."""
