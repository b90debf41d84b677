"""Winograd's algorithm: a 3×3 convolution in fewer multiplications.

A 4×4 tile of outputs is Aᵀ [Σ (Bᵀ d B) ⊙ (G g Gᵀ)] A, summed over the channels, where d is the tile
of inputs and g the kernel (Lavin and Gray, 2016). The plain sum takes 144 products for each channel
and filter. This takes one for each *point*, or entry of Bᵀ d B: 36 at stride 1, and 81 at stride 2.
Over many tiles and filters, the sum for each point is an ordinary matrix product.
"""
