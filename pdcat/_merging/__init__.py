"""From a count table to groups of its levels."""
