"""Edits of a part of the picture: masks and healed spots, on a card and on the canvas."""
