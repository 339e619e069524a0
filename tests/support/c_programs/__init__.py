"""Random C programs, random legal steps on them, and their compiled comparison. `c_compare` runs it all."""
