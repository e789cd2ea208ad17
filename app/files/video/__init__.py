"""Video files, through PyAV, which is an extra."""
