"""Matrix expressions in a small canonical form, and the scalars that are made from them."""
