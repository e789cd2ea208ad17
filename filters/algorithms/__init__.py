"""The algorithms that several filters share."""
