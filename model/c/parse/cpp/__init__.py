"""Lowers C++ to the syntax tree of C. What has no meaning there becomes a node of the kind `unknown`."""
