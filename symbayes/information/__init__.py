"""Fisher information, Jeffreys priors and divergences."""
