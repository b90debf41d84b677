"""The step for the less common activations."""

from minidl.fast.kernels.rectifiers import rectifier_of, rectify
from minidl.fast.steps.base import Compiled
from minidl.layer import Array, Backward


class Rectify(Compiled):
    """Leaky ReLU, ELU, SELU, mish, or the hard sigmoid or swish."""

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        rectifier = rectifier_of(self.layer)
        assert rectifier  # the rule has checked
        return rectify(x, rectifier), lambda dy: rectify(x, rectifier, dy)
