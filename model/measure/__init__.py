"""Compiles, verifies and times states."""
