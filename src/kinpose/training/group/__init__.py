"""Fitting the `group` method to one network."""
