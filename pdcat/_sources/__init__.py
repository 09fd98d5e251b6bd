"""The only code that touches rows: sources count them and recode them."""
