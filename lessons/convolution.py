"""Work one convolution by hand, look inside your ball model, then make convolution fast."""

import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from lessons import ball_cnn
from lessons.options import lesson_parser
from minidl import Input, Model, Sequential, layers, models, utils
from minidl.data import read_image
from minidl.data.synthetic import ball_crops
from minidl.support.files import writable_folder
from minidl.support.terminal import say
from minidl.support.text_tables import text_table
from minidl.workflow.commands.exits import clear_errors

BALL_MODEL = Path("runs/ball_cnn/model.keras")


@clear_errors()
def main(arguments: list[str] | None = None) -> None:
    parser = lesson_parser("convolution", __doc__)
    parser.add_argument("--model", type=Path, help=f"a .keras file (default: {BALL_MODEL})")
    parser.add_argument("--image", type=Path, help="a picture to show it (default: a drawn ball)")
    options = parser.parse_args(arguments)
    utils.set_random_seed(options.seed)
    out = writable_folder(options.out)

    say("1. By hand. A 3x3 kernel slides over an image that is dark on the left.")
    by_hand()
    say("\n2. What a trained network looks for.")
    look_inside(trained_model(options.model, options.seed), options.image, options.seed, out)
    say("\n3. One convolution, four ways: the ball CNN's second, 31x31x16 to 29x29x32.")
    climb_the_ladder(np.random.default_rng(options.seed))


def by_hand() -> None:
    image = np.array([[1, 1, 1, 9, 9], [1, 1, 1, 9, 9], [1, 1, 1, 9, 9], [1, 1, 1, 1, 1]])
    kernel = np.array([[-1, 0, 1], [-1, 0, 1], [-1, 0, 1]])  # the right column minus the left
    say(f"image\n{image}\nkernel\n{kernel}")
    say("At each place, multiply the window by the kernel, cell by cell, and add up:")
    output = np.zeros((2, 3), int)  # 4 − 3 + 1 places down, and 5 − 3 + 1 across
    for row, column in np.ndindex(output.shape):
        products = image[row : row + 3, column : column + 3] * kernel
        output[row, column] = products.sum()
        terms = " + ".join(f"({a:2} + {b} + {c})" for a, b, c in products)
        say(f"  output[{row}, {column}] = {terms} = {output[row, column]}")
    say(f"output\n{output}\nIt is zero on flat ground, and large where dark meets bright.")

    layer = layers.Conv2D(1, 3, use_bias=False)
    layer(Input((4, 5, 1)))
    layer.set_weights([kernel[:, :, None, None]])  # (rows, columns, channels, filters)
    result = layer(image[None, :, :, None])  # (batch, height, width, channels)
    say(f"Conv2D with this kernel gives {result[0, :, :, 0].astype(int).tolist()}.")


def trained_model(path: Path | None, seed: int) -> Model:
    if path or BALL_MODEL.exists():
        say(f"The model is {path or BALL_MODEL}.")
        return models.load_model(path or BALL_MODEL)
    say(f"There is no {BALL_MODEL}, so a stand-in trains for 3 epochs.")
    say("To see your own model here, run python -m lessons.ball_cnn first.")
    model = ball_cnn.build_model([16, 32, 64], dropout=0)
    model.fit(ball_crops((300,), seed=seed).dataset("train"), epochs=3, verbose=0)
    return model


def look_inside(model: Model, picture: Path | None, seed: int, out: Path) -> None:
    from minidl.workflow.plots import plot_images

    convolutions = [layer for layer in model.layers if isinstance(layer, layers.Conv2D)]
    if not convolutions or model.input_shape[3:] != (3,) or None in model.input_shape[1:]:
        raise ValueError(
            "This lesson needs a model of Conv2D layers on colour images of a fixed size, such as "
            "the one that python -m lessons.ball_cnn saves."
        )
    size = model.input_shape[1:3]
    if picture:
        image = read_image(picture, size, **model.preprocessing)
    else:
        image = ball_crops((1,), max(size), seed).images[1, : size[0], : size[1]]

    # A first-layer filter has a red, a green and a blue weight in each cell, so it is a picture.
    filters = convolutions[0].kernel.value.transpose(3, 0, 1, 2)[:32]  # (filters, 3, 3, 3)
    shown = 127.5 * (1 + filters / np.abs(filters).max())
    captions = [f"filter {number}" for number in range(len(shown))]
    title = "The first layer's filters: each answers most to the pattern that it shows"
    plot_images(shown, captions, title=title).savefig(out / "filters.png")

    # A model that ends at an inner layer shares its weights, and shows what that layer sees.
    sheet, captions, rows = [], [], []
    for depth, layer in enumerate(convolutions[:4], start=1):
        maps = Model(model.input, layer.output).predict(image[None], verbose=0)[0]
        liveliest = np.resize(np.argsort(-maps.std(axis=(0, 1))), 7)
        sheet += [image, *(maps[:, :, number] for number in liveliest)]
        captions += ["input", *(f"layer {depth}, map {number}" for number in liveliest)]
        rows.append([depth, layer.kernel.shape, maps.shape, f"{np.mean(maps == 0):.0%}"])
    title = "Feature maps: bright where a filter finds its pattern"
    plot_images(sheet, captions, title=title).savefig(out / "feature_maps.png")
    say(text_table(["layer", "kernel", "feature maps", "zeros"], rows))
    say(f"Wrote filters.png and feature_maps.png in {out}")


def loops(x: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """The definition, one multiplication at a time."""
    batch, height, width, channels = x.shape
    filters = kernel.shape[3]
    y = np.zeros((batch, height - 2, width - 2, filters), np.float32)
    for n in range(batch):
        for row in range(height - 2):
            for column in range(width - 2):
                for i in range(3):
                    for j in range(3):
                        for c in range(channels):
                            pixel = x[n, row + i, column + j, c]
                            for f in range(filters):
                                y[n, row, column, f] += pixel * kernel[i, j, c, f]
    return y


def shifted_products(x: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """Python keeps the two loops over the window; a matrix product runs the other five."""
    height, width = x.shape[1] - 2, x.shape[2] - 2
    y = np.zeros((len(x), height, width, kernel.shape[3]), np.float32)
    for i, j in np.ndindex(3, 3):
        y += x[:, i : i + height, j : j + width] @ kernel[i, j]
    return y


def climb_the_ladder(rng: np.random.Generator) -> None:
    import numba

    x = rng.standard_normal((32, 31, 31, 16), np.float32)
    kernel = rng.standard_normal((3, 3, 16, 32), np.float32)
    library = Sequential([Input(x.shape[1:]), layers.Conv2D(32, 3, use_bias=False)])
    library.set_weights([kernel])
    rungs: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "NumPy": partial(shifted_products, kernel=kernel),
        "Numba, the same loops": partial(numba.njit(loops), kernel=kernel),
        "minidl's kernel": library,
    }

    began = timeit.default_timer()
    first_image = loops(x[:1], kernel)  # one image is all that we have patience for
    slowest = timeit.default_timer() - began
    rows = [["Python loops", f"{1000 * slowest:.3f}", "1", "the reference"]]
    for name, convolve in rungs.items():
        # A fast wrong answer is worthless, so check first. This call does any compiling, too.
        gap = np.abs(convolve(x)[:1] - first_image).max() / np.abs(first_image).max()
        if not gap < 1e-4:
            raise ValueError(f"{name} differs from the Python loops by {gap:.0e} of their output.")
        seconds = min(timeit.repeat(partial(convolve, x), number=1, repeat=15)) / len(x)
        rows.append([name, f"{1000 * seconds:.3f}", f"{slowest / seconds:,.0f}", f"{gap:.0e}"])
    say(text_table(["", "ms an image", "times as fast", "difference"], rows))
    say(f"Each does the same {first_image.size * kernel[..., 0].size:,} multiplications an image.")
    say("Numba compiles the loops as they are. NumPy hands them to a hand-tuned matrix product.")
    say("minidl's kernel keeps its sums in the processor's vector registers, and uses every core.")


if __name__ == "__main__":
    main()
