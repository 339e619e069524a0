"""From a region's syntax tree to its program."""
