"""The ways to make one picture of many. Each module in `mode.MODES` holds the class of its name."""
