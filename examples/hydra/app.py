"""A Hydra app whose augmentation is a preset that the command line can change or sweep.

python app.py augcfg=cifar_train augcfg.steps.mirror.axis=vertical
python app.py --multirun augcfg.steps.mirror.p=0,1 augcfg.steps.crop.size=64,96
"""

import hydra
import numpy as np
from omegaconf import DictConfig


@hydra.main(version_base="1.3", config_path=".", config_name="config")
def main(cfg: DictConfig) -> None:
    plan = hydra.utils.instantiate(cfg.augcfg)
    ramp = np.tile(np.arange(256, dtype=np.uint8)[:, None], (256, 1, 3))  # Dark on the left, light on the right.
    images = plan.batch(image=[ramp] * cfg.samples, index=range(cfg.samples))["image"]
    mirrored = sum(image[..., 0].mean() > image[..., -1].mean() for image in images)
    print(f"batch {images.shape}, {mirrored} mirrored")


if __name__ == "__main__":
    main()
