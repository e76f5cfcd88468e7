"""Integrals of kernels: recognition, rewrites, elimination and expectations."""
