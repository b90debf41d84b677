"""Callbacks: code that `fit` calls before and after each batch and epoch."""

from minidl.callbacks.base import Callback, History
from minidl.callbacks.checkpoint import ModelCheckpoint
from minidl.callbacks.csv_logger import CSVLogger
from minidl.callbacks.functions import LambdaCallback, TerminateOnNaN
from minidl.callbacks.monitoring import EarlyStopping, ReduceLROnPlateau
from minidl.callbacks.schedule import LearningRateScheduler
from minidl.callbacks.tensorboard import TensorBoard
from minidl.support.missing import fallback

__all__ = [
    "CSVLogger",
    "Callback",
    "EarlyStopping",
    "History",
    "LambdaCallback",
    "LearningRateScheduler",
    "ModelCheckpoint",
    "ReduceLROnPlateau",
    "TensorBoard",
    "TerminateOnNaN",
]

__getattr__ = fallback(__name__)
