"""Winograd's F(4×4, 3×3): a 3×3 convolution at stride 1 in a quarter of the multiplications.

A 4×4 tile of outputs is Aᵀ [Σ (Bᵀ d B) ⊙ (G g Gᵀ)] A, summed over the channels, where d is the 6×6
tile of inputs and g the kernel (Lavin and Gray, 2016). That is 36 products for each channel and
filter, where the plain sum takes 144. Over many tiles and filters, the sum for each of the 36
points is an ordinary matrix product.
"""
