"""From steps to stages: lowering, merging, and pushing frames, reductions and regions back to the source."""
