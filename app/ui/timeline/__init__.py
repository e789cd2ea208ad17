"""Playing whatever has frames in time."""
