"""The open image and its edits, free of any toolkit."""
