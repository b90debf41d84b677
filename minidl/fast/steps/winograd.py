"""Steps for the 3×3 convolutions that are quicker by Winograd's algorithm."""

from minidl.fast.kernels.moving import pad, transpose
from minidl.fast.kernels.winograd.forward import convolve
from minidl.fast.kernels.winograd.tiling import Tiling, backward_tiling, forward_tiling, pays
from minidl.fast.kernels.winograd.weight_gradient import add_weight_gradient
from minidl.fast.runtime import buffers
from minidl.fast.runtime.forking import cached_property
from minidl.fast.steps.base import Site, from_weights, no_gradient
from minidl.fast.steps.convolution import Convolution, PooledConvolution, unfinished
from minidl.layer import Array, Backward
from minidl.optimizers.clipping import gradient_of


class Winograd(Convolution):
    """Conv2D. Its input needs no padded copy."""

    def __init__(self, chain: list[Site]) -> None:
        super().__init__(chain)
        self.tiling = forward_tiling(self.sweep, self.filters)

    @staticmethod
    def fits(chain: list[Site]) -> bool:
        plain = Convolution(chain)
        return pays(plain.sweep, plain.filters)

    def padded(self, x: Array) -> Array:
        return x

    def convolve(self, x: Array, y: Array, shortcut: Array) -> None:
        finish = from_weights(self.finish)
        convolve(x, self.tiling, self.layer.kernel.value, *finish, y, other=shortcut)

    def add_weight_gradient(self, x: Array, dz: Array) -> None:
        add_weight_gradient(x, self.tiling, dz, gradient_of(self.layer.kernel))

    def input_gradient(self, dz: Array) -> Array:
        dx, w = buffers.empty((len(dz), *self.sweep.shape[1:])), transpose(self.layer.kernel.value)
        convolve(dz, self._back, w, *unfinished(dx.shape[3]), dx, flipped=True)
        return dx

    @cached_property
    def _back(self) -> Tiling:
        return backward_tiling(self.sweep, self.filters)


class PooledWinograd(PooledConvolution):
    """A tile holds four pooling windows. Going backward, the sparse kernel has still less to do."""

    fits = staticmethod(Winograd.fits)

    def __init__(self, chain: list[Site]) -> None:
        super().__init__(chain)
        self.tiling = forward_tiling(self.sweep, self.filters, pooled=True)

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        y, winners = self.results(len(x))
        convolve(x, self.tiling, self.layer.kernel.value, *from_weights(self.finish), y, winners)

        def backward(dy: Array) -> Array | None:
            return self.backward(pad(x, self.sweep.margins), winners, dy)

        return y, backward if self.goes_backward else no_gradient
