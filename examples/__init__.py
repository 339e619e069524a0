"""Sample programs with their scripts."""
