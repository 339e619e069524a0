"""From the bytes of a C file to its syntax tree, tokens and macros."""
