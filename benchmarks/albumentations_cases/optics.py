"""Lens faults, shaped blurs, morphology, and the warps and shuffles on a grid."""

CASES = {
    "AdvancedBlur": lambda A: A.AdvancedBlur(p=1),
    "ChromaticAberration": lambda A: A.ChromaticAberration(p=1),
    "GlassBlur": lambda A: A.GlassBlur(p=1),
    "GridElasticDeform": lambda A: A.GridElasticDeform((4, 4), 10, p=1),
    "Morphological": lambda A: A.Morphological(p=1),
    "PiecewiseAffine": lambda A: A.PiecewiseAffine(p=1),
    "RandomGridShuffle": lambda A: A.RandomGridShuffle(p=1),
    "RingingOvershoot": lambda A: A.RingingOvershoot(p=1),
    "ThinPlateSpline": lambda A: A.ThinPlateSpline(p=1),
    "ZoomBlur": lambda A: A.ZoomBlur(p=1),
}
