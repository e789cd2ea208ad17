"""The Tone menu."""
