"""`kinpose serve`: a page for looking at results and correcting them, and an HTTP API."""
