"""Steps that mix samples."""
