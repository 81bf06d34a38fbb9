"""Labelled sets of group photos, pasted together from the people of other labelled photos."""
