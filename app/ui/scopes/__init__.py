"""Histogram, waveform, vectorscope and colour cloud."""
