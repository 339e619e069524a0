"""Searches for a fast script."""
