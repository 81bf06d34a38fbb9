"""The `joint` method: the group model proposes, the pixel model decides, and occlusion is read from the pixels."""
