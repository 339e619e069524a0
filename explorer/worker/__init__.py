"""The processes in which the terminal app runs isl, which cannot be interrupted and can crash."""
