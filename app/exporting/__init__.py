"""Pictures, films and batches going out."""
