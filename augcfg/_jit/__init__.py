"""All that knows Numba's insides: how kernel code is declared, its vector type, and the kernel cache."""
