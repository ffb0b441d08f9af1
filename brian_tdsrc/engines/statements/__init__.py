"""A circuit as statements that no target has shaped yet, for each engine of ours to print."""
