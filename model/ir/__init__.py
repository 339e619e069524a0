"""The program that a tree schedules: statements, accesses, arrays and assumptions."""
