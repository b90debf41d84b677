"""Steps for the less common activations."""

from minidl.fast.kernels.activations import CLIP, Activation
from minidl.fast.kernels.channelwise import activation_backward, affine, constant, sums
from minidl.fast.kernels.rectifiers import rectifier_of, rectify
from minidl.fast.steps.base import Compiled
from minidl.layer import Array, Backward


class Rectify(Compiled):
    """Leaky ReLU, ELU, SELU, mish, or the hard sigmoid or swish."""

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        rectifier = rectifier_of(self.layer)
        assert rectifier  # the rule has checked
        return rectify(x, rectifier), lambda dy: rectify(x, rectifier, dy)


class LearntRectify(Compiled):
    """PReLU whose shared axes come first, so that its slopes are one for each column of x."""

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        alpha, shape = self.layer.alpha, x.shape
        slopes, rows = alpha.value.ravel(), x.reshape(-1, alpha.value.size)
        ones, zeros = constant(1.0, len(slopes)), constant(0.0, len(slopes))
        below = affine(rows, ones, zeros, Activation(CLIP, high=0.0))

        def backward(dy: Array) -> Array:
            dy = dy.reshape(rows.shape)
            if self.layer.trainable:
                alpha.grad += sums(dy, below)[1].reshape(alpha.shape)
            above, _ = activation_backward(dy, rows, Activation(CLIP, 0.0))
            affine(above, 1 - slopes, zeros, out=above)
            return affine(dy, slopes, zeros, other=above, out=above).reshape(shape)

        return affine(below, slopes - 1, zeros, other=rows).reshape(shape), backward
