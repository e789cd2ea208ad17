"""The one path from a request to its result, for the screen, exports and `culens.apply`."""
