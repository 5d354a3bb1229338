"""One reader for each file format. `catalogue` lists them, and `detect` chooses among them."""
