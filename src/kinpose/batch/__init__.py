"""Running on files and folders."""
