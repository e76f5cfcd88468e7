"""From expressions to numbers: the compiler, quadrature, roots and modes."""
