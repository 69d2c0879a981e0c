"""Each module has the `ROWS` of one page of results."""
