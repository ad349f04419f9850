"""JPEG: its markers, the window that is cut out before decoding, and the repair of irregular files."""
