"""Pictures, colour and geometry as frozen values. It knows no filter."""
