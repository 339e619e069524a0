"""Sizes past which input is refused at once. docs/limits.md lists them."""

FILE_BYTES = 16 * 2**20
TREE_DEPTH = 200
BRACKET_DEPTH = 200
UNROLLED_COPIES = 1024
TIME_DIMENSIONS = 64
RELATION_COLUMNS = 256
STEP_CHARACTERS = 200_000
