"""Puts another tool's schedule on the loaded program."""
