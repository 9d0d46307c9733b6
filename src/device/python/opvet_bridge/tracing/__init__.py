"""Turns one call of a PyTorch reference into a graph of opvet's ops and primitives."""
