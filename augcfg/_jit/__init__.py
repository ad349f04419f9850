"""Kernel code: how it is declared, its vector type, and how it is compiled, kept on disk and loaded."""
