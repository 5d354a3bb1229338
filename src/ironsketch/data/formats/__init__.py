"""One reader for each file format. `ironsketch.data.dataset` chooses among them."""
