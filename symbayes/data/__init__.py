"""Reading data, and reducing it to sufficient statistics."""
