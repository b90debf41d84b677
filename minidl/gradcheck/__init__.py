"""Check a backward pass against central differences in float64, and say what is wrong with it."""

from minidl.gradcheck.checks import check_function, check_layer, check_loss, check_model
from minidl.gradcheck.report import Problem, Report

__all__ = ["Problem", "Report", "check_function", "check_layer", "check_loss", "check_model"]
