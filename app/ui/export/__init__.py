"""The dialogs that save one image and export a folder."""
