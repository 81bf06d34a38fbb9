"""Training the evidence network. Only `packs` and `sources` work without torch."""
