"""Layers and models written as Keras's guides write them, for either library."""

from types import SimpleNamespace


def classes(library):
    layers, ops = library.layers, library.ops

    class Patches(layers.Layer):
        def __init__(self, side, width, **kwargs):
            super().__init__(**kwargs)
            self.side = side
            self.project = layers.Dense(width)
            self.width = width

        def build(self, input_shape):
            self.count = (input_shape[1] // self.side) ** 2
            self.places = layers.Embedding(self.count + 1, self.width)
            self.token = self.add_weight(shape=(1, 1, self.width), initializer="random_normal")

        def call(self, images):
            batch, side, across = ops.shape(images)[0], self.side, images.shape[1] // self.side
            x = ops.reshape(images, (batch, across, side, across, side, -1))
            x = ops.transpose(x, (0, 1, 3, 2, 4, 5))
            x = self.project(ops.reshape(x, (batch, self.count, side * side * images.shape[3])))
            x = ops.concatenate([ops.broadcast_to(self.token, (batch, 1, self.width)), x], axis=1)
            return x + self.places(ops.arange(self.count + 1))

    class Block(layers.Layer):
        def __init__(self, width, heads, dropout=0.0, **kwargs):
            super().__init__(**kwargs)
            self.norms = {when: layers.LayerNormalization(epsilon=1e-6) for when in ("b", "a")}
            self.attention = layers.MultiHeadAttention(heads, width // heads, dropout=dropout)
            self.mlp = library.Sequential([layers.Dense(2 * width, "gelu"), layers.Dense(width)])
            self.dropout = layers.Dropout(dropout)

        def call(self, x, training=False):
            normed = self.norms["b"](x)
            x = x + self.attention(normed, normed, training=training)
            return x + self.dropout(self.mlp(self.norms["a"](x)), training=training)

    class VisionTransformer(library.Model):
        def __init__(self, classes=10, width=32, dropout=0.0, **kwargs):
            super().__init__(**kwargs)
            self.patches = Patches(4, width)
            self.blocks = [Block(width, 4, dropout) for _ in range(2)]
            self.norm = layers.LayerNormalization()
            self.head = layers.Dense(classes, activation="softmax")

        def call(self, images):
            x = self.patches(images / 16)
            for block in self.blocks:
                x = block(x)
            return self.head(self.norm(x)[:, 0])

    class Odd(library.Model):
        """Layers in nested containers, weights of its own, state before them, and penalties."""

        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self.state = self.add_weight(shape=(2,), initializer="ones", trainable=False)
            self.gain = self.add_weight(shape=(2,), initializer="random_normal", regularizer="l1")
            self.grid = [[layers.Dense(2), layers.Dense(2, activity_regularizer="l2")]]
            self.zoo = {"z": layers.Dense(2, kernel_regularizer="l2"), "a": layers.Dense(2)}

        def call(self, pair):
            x = self.grid[0][1](self.grid[0][0](pair[0])) * self.gain + self.state
            self.add_loss(0.1 * ops.mean(ops.square(x)))
            return {"sum": self.zoo["z"](x) + pair[1], "other": self.zoo["a"](x)}

    return SimpleNamespace(
        Patches=Patches, Block=Block, VisionTransformer=VisionTransformer, Odd=Odd
    )
