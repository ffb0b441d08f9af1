"""A fitted model as a program that needs no Python: in plain C99, or as Brian's own project."""
