"""What filters are declared with, and the plumbing that they share."""
