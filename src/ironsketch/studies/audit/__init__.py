"""A whole audit: its figures, verdict, advice and page."""
