"""Finds ordinary steps that lead from one tree to the order of another. `explain.py` is the way in."""
