"""Large-sample results: maxima, Laplace approximations, and the expansions behind BIC and AIC."""
