"""The methods with which a model goes to a file or a config, and comes back."""

import json
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from minidl.support import missing
from minidl.support.files import PathLike
from minidl.training.step import Runnable


class Storable(Runnable):
    """A model with Keras's `save`, `load_weights`, `export` and `get_config`."""

    def save(self, filepath: PathLike, overwrite: bool = True, **options: Any) -> None:
        """Write a `.keras` or `.h5` file. If anything goes wrong, one already there stays whole."""
        _files().save(self._connected(), filepath, overwrite=overwrite, **options)

    def save_weights(self, filepath: PathLike, overwrite: bool = True) -> None:
        """Write the weights and the optimizer's state, to a `.weights.h5` file."""
        _files().save_weights(self._connected(), filepath, overwrite)

    def load_weights(
        self, filepath: PathLike, skip_mismatch: bool = False, *, by_name: bool = False
    ) -> None:
        """Read the weights of a model built the same way, from an `.h5` or a `.keras` file.

        `by_name` fills only the layers that an older `.h5` file names. `skip_mismatch` passes over
        those whose weights do not fit.
        """
        _files().load_weights(self._connected(), filepath, by_name, skip_mismatch)

    def to_json(self) -> str:
        """The layers and their connections, without weights, for `models.model_from_json`."""
        return _files().architecture(self._connected())

    def export(self, filepath: PathLike, format: str | None = None) -> None:
        """Write a "tf_saved_model", "tflite" or "onnx" for prediction; by default, by suffix."""
        from minidl.formats import exporting

        exporting.export(self._connected(), filepath, format)

    def get_config(self) -> dict[str, Any]:
        """A subclass's arguments; otherwise the layers and their connections, as in `to_json`."""
        return super().get_config() if self.is_subclass else json.loads(self.to_json())["config"]

    @classmethod
    def from_config(cls, config: Mapping[str, Any], custom_objects: Any = None) -> Any:
        """A model with new weights, from what `get_config` gave."""
        if cls.call is not Runnable.call or "layers" not in config:
            return super().from_config(config)
        return missing.stand_in("minidl.Model.from_config")(config, custom_objects)


def _files() -> ModuleType:
    from minidl.formats import model_file  # on first use, so that `import minidl` stays quick

    return model_file
