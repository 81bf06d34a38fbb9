"""Training the evidence that uses no network."""
