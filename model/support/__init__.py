"""Errors, files, memoization and islpy helpers."""
