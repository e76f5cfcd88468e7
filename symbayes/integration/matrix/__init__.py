"""Integrals over vectors, probability vectors and covariance matrices."""
