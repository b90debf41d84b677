"""From files to arrays: the image reader, class folders, splits and datasets."""

from minidl.data.dataset import AUTOTUNE, Dataset
from minidl.data.decoding import UnreadableImage
from minidl.data.directory import image_dataset_from_directory
from minidl.data.folders import ImageFolder, image_files, scan_folder
from minidl.data.image_set import ImageSet
from minidl.data.images import image_shape, read_image
from minidl.data.loading import read_images, report_unreadable
from minidl.data.splits import stratified_split

__all__ = [
    "AUTOTUNE",
    "Dataset",
    "ImageFolder",
    "ImageSet",
    "UnreadableImage",
    "image_dataset_from_directory",
    "image_files",
    "image_shape",
    "read_image",
    "read_images",
    "report_unreadable",
    "scan_folder",
    "stratified_split",
]
