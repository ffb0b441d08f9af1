"""A circuit's statements printed as C, for exported programs and for the GPU."""
