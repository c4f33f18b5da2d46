"""One adapter for each kind of model. They use only what a user's own `Fit` can."""
