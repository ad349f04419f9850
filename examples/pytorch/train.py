"""Trains a small network to tell upright stripes from level ones, on made-up pictures."""

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, RandomSampler

import augcfg
from augcfg.torch import AugmentedDataset, EpochSampler, collate


def stripes(count: int) -> list[tuple[np.ndarray, int]]:
    rng = np.random.default_rng(0)
    rows = rng.integers(0, 256, (count, 32, 1, 3), np.uint8).repeat(32, axis=2)
    return [(np.rot90(image, i % 2), i % 2) for i, image in enumerate(rows)]


def main() -> None:
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    plan = augcfg.compile("cifar_train", seed=0)
    dataset = AugmentedDataset(stripes(128), plan)
    loader = DataLoader(
        dataset,
        batch_size=16,
        sampler=EpochSampler(RandomSampler(dataset)),
        collate_fn=collate,
        num_workers=2,
        persistent_workers=True,
    )
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 2))
    optimizer = torch.optim.Adam(model.to(device).parameters(), lr=0.03)
    for epoch in range(5):
        total = 0.0
        for images, labels in loader:
            loss = nn.functional.cross_entropy(model(images.to(device)), labels.to(device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
        print(f"epoch {epoch}: loss {total / len(loader):.4f}")


if __name__ == "__main__":
    main()
