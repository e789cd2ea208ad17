"""What `import culens` offers, short of the values."""
