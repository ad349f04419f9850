"""augcfg in a PyTorch `DataLoader`. Nothing else in augcfg imports Torch."""

from augcfg.torch._collate import collate
from augcfg.torch._dataset import AugmentedDataset
from augcfg.torch._sampler import EpochSampler

__all__ = ["AugmentedDataset", "EpochSampler", "collate"]
