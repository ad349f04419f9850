"""The kernels. Each module's `kernel` runs one row of a table: one stage, on one frame."""
