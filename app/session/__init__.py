"""What is open in one window, without a toolkit."""
