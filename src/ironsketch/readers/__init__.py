"""From files and frames to batches of typed cells."""
