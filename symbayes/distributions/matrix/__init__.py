"""What can be asked of the densities of vectors and matrices."""
