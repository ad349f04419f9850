"""Operators that move pixels or choose frames. Masks, boxes and keypoints follow them."""
