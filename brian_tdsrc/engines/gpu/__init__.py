"""Circuits on an NVIDIA GPU: many small ones at once, or a large one on all of it."""
