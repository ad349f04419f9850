"""The targets that follow the main one: masks, heatmaps, boxes, keypoints and labels."""
