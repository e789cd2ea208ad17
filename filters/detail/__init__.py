"""The Detail menu."""
