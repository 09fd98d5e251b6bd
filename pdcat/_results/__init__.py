"""What the user keeps and applies to new rows."""
