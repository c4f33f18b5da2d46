"""A model -> a `Fit`: its residuals, its predictors and how its nulls arise. One file a kind."""
