"""Axes, bars and curves. Matplotlib is optional, and is imported on first use."""
