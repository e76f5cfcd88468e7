"""Signs, logarithms, special functions, indexed sums and normal forms."""
