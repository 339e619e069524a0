"""From a tree to a loop AST, its proof, and the passes over it."""
