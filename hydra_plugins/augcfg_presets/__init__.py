"""Offers augcfg's presets to Hydra as the config group `augcfg`.

Every Hydra app on the machine imports this module, so augcfg is imported only once the group is used.
"""

from typing import Any

from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.object_type import ObjectType
from hydra.plugins.config_source import ConfigLoadError, ConfigResult, ConfigSource
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import OmegaConf

GROUP = "augcfg"


class PresetSearchPath(SearchPathPlugin):
    """Adds `PresetSource` to the search path of every Hydra app."""

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        search_path.append(provider=GROUP, path=f"{GROUP}://presets")


class PresetSource(ConfigSource):
    """Serves each preset with its defaults spelt out, as Hydra overrides only the keys that it can see."""

    @staticmethod
    def scheme() -> str:
        return GROUP

    def available(self) -> bool:
        return True

    def is_group(self, config_path: str) -> bool:
        return config_path in ("", GROUP)

    def is_config(self, config_path: str) -> bool:
        group, _, name = config_path.removesuffix(".yaml").partition("/")
        return group == GROUP and name in self.list(GROUP, ObjectType.CONFIG)

    def load_config(self, config_path: str) -> ConfigResult:
        import augcfg

        if not self.is_config(config_path):
            raise ConfigLoadError(f"Config not found: {config_path}")
        preset = augcfg.load(config_path.removesuffix(".yaml").partition("/")[2])
        config = OmegaConf.create({"_target_": "augcfg.compile", **_by_name(preset.model_dump(mode="json"))})
        return ConfigResult(self.provider, self.full_path(), config, header={"package": None})

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        if config_path == GROUP and results_filter != ObjectType.GROUP:
            from augcfg._config import preset_names

            return preset_names()
        return [GROUP] if config_path == "" and results_filter != ObjectType.CONFIG else []


def _by_name(dump: dict[str, Any]) -> dict[str, Any]:
    """A dumped config or step, with each list of named steps as a mapping."""
    if "steps" not in dump:
        return dump
    steps = [_by_name(step) for step in dump["steps"]]
    return dump | {"steps": {step.pop("name"): step for step in steps} if all(s["name"] for s in steps) else steps}
