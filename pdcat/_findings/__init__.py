"""What checks find in the data: as records, and in words."""
