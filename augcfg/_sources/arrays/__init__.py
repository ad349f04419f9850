"""Arrays in host memory, and `.npy` files."""
