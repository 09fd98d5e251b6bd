"""Compare features: by their measures, in rank order, and by forward search."""
