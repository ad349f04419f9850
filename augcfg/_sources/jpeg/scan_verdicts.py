"""What `scan_kernel` says of a scan. Importing that module would import Numba."""

WHOLE, SHORT, DAMAGED = range(3)
