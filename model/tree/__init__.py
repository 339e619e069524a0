"""Immutable schedule trees, cursors into them, and isl text in and out."""
