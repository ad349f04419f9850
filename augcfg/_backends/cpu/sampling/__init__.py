"""What the kernels share for reading pixels: types, borders, coordinates and interpolation."""
