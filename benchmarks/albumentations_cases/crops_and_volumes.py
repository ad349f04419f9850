"""Crops that pad or follow boxes, holes on objects, and the 3-D transforms."""

CASES = {
    "AtLeastOneBBoxRandomCrop": (lambda A: A.AtLeastOneBBoxRandomCrop(352, 448), "boxes"),
    "CenterCrop3D": (lambda A: A.CenterCrop3D((48, 96, 96)), "volume"),
    "CoarseDropout3D": (lambda A: A.CoarseDropout3D(fill_mask=0, p=1), "volume"),
    "ConstrainedCoarseDropout": (lambda A: A.ConstrainedCoarseDropout(mask_indices=[2, 5], p=1), "mask"),
    "ConstrainedCoarseDropout, boxes": (lambda A: A.ConstrainedCoarseDropout(bbox_labels=[0, 1], p=1), "boxes"),
    "CropAndPad": lambda A: A.CropAndPad(percent=(-0.2, 0.2)),
    "CubicSymmetry": (lambda A: A.CubicSymmetry(), "volume"),
    "Pad3D": (lambda A: A.Pad3D(8), "volume"),
    "PadIfNeeded3D": (lambda A: A.PadIfNeeded3D((96, 160, 160)), "volume"),
    "RandomCrop3D": (lambda A: A.RandomCrop3D((48, 96, 96)), "volume"),
    "RandomCropNearBBox": (lambda A: A.RandomCropNearBBox(), "boxes"),
}
