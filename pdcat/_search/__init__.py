"""The searches for a few columns that predict a target."""
