import pytest

from minidl.applications import efficientnet


def imagenet_file(module=efficientnet):
    """The path of the ImageNet weights. Skips the test where they cannot be had."""
    try:
        return module.IMAGENET.file.download()
    except OSError as error:
        if "could not be downloaded" not in str(error):
            raise
        pytest.skip(str(error))
