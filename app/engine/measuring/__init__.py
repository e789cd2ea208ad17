"""Scores and maps of how one result differs from another, and of one result's values."""
