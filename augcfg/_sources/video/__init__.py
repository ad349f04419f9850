"""Video files, lists of frames, and NV12."""
