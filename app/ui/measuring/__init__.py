"""Comparing with a reference, and measuring a result."""
