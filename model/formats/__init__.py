"""Readers and writers between files and programs."""
