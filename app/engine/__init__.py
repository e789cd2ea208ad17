"""Runs a stack of filters, on CUDA or on the CPU."""
