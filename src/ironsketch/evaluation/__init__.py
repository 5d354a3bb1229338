"""How well any classifier does on labelled rows: tallies in flat memory, the result, and its page."""
