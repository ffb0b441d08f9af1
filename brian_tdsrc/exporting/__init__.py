"""A fitted model as plain C99, which needs no heap, no I/O and no Python."""
