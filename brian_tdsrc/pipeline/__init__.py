"""The fitted model as plain data, and how to train and run it."""
