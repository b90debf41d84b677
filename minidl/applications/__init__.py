"""Ready-made models, with weights trained on ImageNet."""

from minidl.applications import efficientnet
from minidl.applications.efficientnet import EfficientNetB0

__all__ = ["EfficientNetB0", "efficientnet"]
