"""Fitting the `pixels` and `joint` methods to one network."""
