"""From a tree to lines of C."""
