"""Steps, masks and edits as frozen values."""
