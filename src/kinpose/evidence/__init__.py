"""Who might be where: what the photo says, before any person is chosen."""
