"""Statistics of count tables, in NumPy, for many tables at once."""
