"""C99 sources of the integer core, shipped so that firmware can be built from an install."""
