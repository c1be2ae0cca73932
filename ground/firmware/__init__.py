"""From a bundle to a C project and an image, and a bound on the image's work."""
