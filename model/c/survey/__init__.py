"""Lists every loop of C files, with whether it is in a tree and parallel."""
