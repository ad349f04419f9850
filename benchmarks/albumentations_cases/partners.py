"""The transforms that need another sample, or a mask."""

CASES = {
    "FDA": (lambda A: A.FDA(p=1), "partner"),
    "HistogramMatching": (lambda A: A.HistogramMatching(p=1), "partner"),
    "MaskDropout": (lambda A: A.MaskDropout(p=1), "mask"),
    "Mosaic": (lambda A: A.Mosaic(p=1), "partner"),
    "PixelDistributionAdaptation": (lambda A: A.PixelDistributionAdaptation(p=1), "partner"),
}
