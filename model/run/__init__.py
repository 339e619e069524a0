"""Compile, compare, time and tune."""
