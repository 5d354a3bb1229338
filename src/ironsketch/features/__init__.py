"""From what users pass to rows of ids and values."""
