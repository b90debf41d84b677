import pytest

from minidl.applications import pretrained


def imagenet_file():
    """The path of the ImageNet weights. Skips the test where they cannot be had."""
    try:
        return pretrained.download()
    except OSError as error:
        if "could not be downloaded" not in str(error):
            raise
        pytest.skip(str(error))
