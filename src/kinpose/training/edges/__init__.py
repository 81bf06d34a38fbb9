"""Training the edge network on the outlines that a network and its CRF really give."""
