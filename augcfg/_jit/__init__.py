"""The only code that uses Numba's internals: how kernel code is declared, its vector type, and the kernel cache."""
