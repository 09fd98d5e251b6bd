"""Values and their integer codes: missing values, order, bins and joints."""
