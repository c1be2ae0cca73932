"""Says what a bundle is and how it did, in words and in self-contained HTML."""
