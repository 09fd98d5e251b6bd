"""A first look at a table, as one page of findings."""
