"""Pictures. Matplotlib is optional, and is imported on first use."""
