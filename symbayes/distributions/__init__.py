"""The public densities: typed formulas, named families and building blocks."""
