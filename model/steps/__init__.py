"""The transformations."""
