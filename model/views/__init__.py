"""Plain data for front ends."""
