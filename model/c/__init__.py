"""C as a format: parsed by clang, modelled, written back, and run in a harness."""
