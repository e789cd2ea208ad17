"""Filters that users write, as .cu files in their own folders."""
