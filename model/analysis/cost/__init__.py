"""The cost model: estimates a tree's time from its loops, accesses and statements, without compiling it."""
