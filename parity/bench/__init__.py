"""minidl timed against Keras, PyTorch and ONNX Runtime. Run `python -m parity.bench --help`."""
