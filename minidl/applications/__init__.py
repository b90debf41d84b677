"""Ready-made models, with pretrained weights."""

from minidl.applications import efficientnet, imagenet_utils, mobilenet_v2, resnet, resnet50, vgg16
from minidl.applications.dinov2 import DINOv2Small
from minidl.applications.efficientnet import EfficientNetB0
from minidl.applications.mobilenet_v2 import MobileNetV2
from minidl.applications.resnet50 import ResNet50
from minidl.applications.vgg16 import VGG16
from minidl.support.missing import fallback

__all__ = [
    "VGG16",
    "DINOv2Small",
    "EfficientNetB0",
    "MobileNetV2",
    "ResNet50",
    "efficientnet",
    "imagenet_utils",
    "mobilenet_v2",
    "resnet",
    "resnet50",
    "vgg16",
]

__getattr__ = fallback(__name__)
