"""Callbacks: code that `fit` calls before and after each batch and epoch."""

from minidl.callbacks.base import Callback, History
from minidl.callbacks.csv_logger import CSVLogger
from minidl.callbacks.monitoring import EarlyStopping, ModelCheckpoint, ReduceLROnPlateau
from minidl.callbacks.schedule import LearningRateScheduler

__all__ = [
    "CSVLogger",
    "Callback",
    "EarlyStopping",
    "History",
    "LearningRateScheduler",
    "ModelCheckpoint",
    "ReduceLROnPlateau",
]
