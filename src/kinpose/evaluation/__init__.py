"""Measuring scenes against labelled photos."""
