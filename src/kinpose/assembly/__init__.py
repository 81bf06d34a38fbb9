"""From chosen poses to a scene that never contradicts itself. Every method ends here."""
