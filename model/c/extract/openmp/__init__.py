"""Reads the source's OpenMP loops as tags and private storage."""
