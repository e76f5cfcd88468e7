"""Integrals and sums of plain functions, in log space, many at a time."""
