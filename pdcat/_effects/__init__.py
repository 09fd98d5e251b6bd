"""The additive model of `fit_effects`, fitted on sums over the rows."""
