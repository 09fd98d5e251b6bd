"""Show and store plain values as JSON, SQL and HTML. Nothing here knows of fitting."""
