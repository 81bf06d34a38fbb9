"""What writes the files in `kinpose/models`."""
