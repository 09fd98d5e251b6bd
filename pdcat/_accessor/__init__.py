"""The accessor: it takes the user's arguments and forwards them."""
