"""Where other versions of Keras write or expect something other than Keras 3.16 does."""

from typing import Any

KERAS_VERSION = "3.16.0"  # whose layout is written
HALF_PRECISION = ("mixed_float16", "mixed_bfloat16", "float16")  # minidl runs these in float32


def release(version: str) -> tuple[int, ...]:
    """(major, minor)."""
    return tuple(map(int, version.split(".")[:2]))


def rewrite_for(version: str, config: Any) -> None:
    """Change a config in place, so that this version of Keras can open it.

    Up to 3.3, a functional model's only input or output must stand in a list. Later versions would
    take that for a list of outputs, so no one file suits both.
    """
    if release(version) < (3, 0):
        raise ValueError(f"Keras {version} cannot open a .keras file of Keras 3.")
    if release(version) >= (3, 4) or config["class_name"] not in ("Functional", "Sequential"):
        return
    for key in ("input_layers", "output_layers"):
        if key in config["config"] and isinstance(config["config"][key][0], str):
            config["config"][key] = [config["config"][key]]
    for inner in config["config"]["layers"]:
        rewrite_for(version, inner)
