"""Following people through the frames of a clip. It knows no files: `io.video` reads them."""
