import pytest

from minidl.applications import efficientnet


def imagenet_file(module=efficientnet):
    return published(module.IMAGENET.file)


def published(file):
    """The path of a file of weights. Skips the test where it cannot be had."""
    try:
        return file.download()
    except OSError as error:
        if "could not be downloaded" not in str(error):
            raise
        pytest.skip(str(error))
