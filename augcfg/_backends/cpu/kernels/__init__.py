"""The Numba kernels. Each takes one row of a table, and works through it a run of pixels at a time."""
