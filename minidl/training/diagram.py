"""A model's graph as a picture, laid out and drawn by Graphviz."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from minidl.layer import Layer, Symbol
from minidl.layers.graph import Graph
from minidl.support.arguments import one_of
from minidl.support.files import PathLike, replacing
from minidl.support.trees import leaves, one_or_list

_SUFFIXES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")
_LONGEST_SIDE = 30_000  # pixels; Graphviz draws no more than 32,767


def plot_model(
    model: Graph,
    to_file: PathLike = "model.png",
    show_shapes: bool = False,
    show_dtype: bool = False,
    show_layer_names: bool = False,
    rankdir: str = "TB",
    expand_nested: bool = False,
    dpi: int = 200,
    show_layer_activations: bool = False,
    show_trainable: bool = False,
) -> Any:
    """Draw a box for each layer, as .png, .jpg, .svg or .pdf. In a notebook, return the picture."""
    if not find_spec("pygraphviz"):
        raise ImportError('plot_model needs an extra: in minidl\'s clone, pip install -e ".[plot]"')
    import pygraphviz

    suffix = one_of("to_file's ending", Path(to_file).suffix.lower(), *_SUFFIXES)
    direction = one_of("rankdir", rankdir, "TB", "LR", "BT", "RL")
    drawing = pygraphviz.AGraph(directed=True, rankdir=direction, ranksep=0.3)
    drawing.node_attr.update(shape="box", style="rounded", fontname="Helvetica", fontsize=11)

    def box(canvas: Any, layer: Any, sources: list[int], outputs: Any) -> int:
        activation, named = getattr(layer, "activation", None), isinstance(layer, Layer)
        kind = type(layer).__name__ if named else repr(layer)  # an operation, such as ops.add
        lines = [
            f"{layer.name} ({kind})" if show_layer_names and named else kind,
            show_layer_activations and activation and f"activation: {activation}",
            show_shapes and outputs and str(one_or_list([symbol.shape for symbol in outputs])),
            show_dtype and outputs and outputs[0].dtype,
            show_trainable and named and layer.weights and _state(layer),
        ]
        number = len(drawing)
        canvas.add_node(number, label=r"\n".join(_plain(line) for line in lines if line))
        drawing.add_edges_from((source, number) for source in sources)
        return number

    def draw(canvas: Any, graph: Graph, starts: list[int]) -> list[int]:
        boxes: dict[Symbol, int] = dict(zip(graph.inputs, starts, strict=True))
        for node in graph.calls:
            sources = [boxes[symbol] for symbol in node.inputs if symbol in boxes]
            if expand_nested and isinstance(node.layer, Graph) and not node.layer.is_subclass:
                name, label = f"cluster{len(drawing)}", _plain(node.layer.name)
                frame = canvas.add_subgraph(
                    name=name, label=label, style="dashed", labeljust="l", fontname="Helvetica"
                )
                ends = draw(frame, node.layer, sources)
            else:
                ends = [box(canvas, node.layer, sources, node.outputs)] * len(node.outputs)
            boxes.update(zip(node.outputs, ends, strict=True))
        return [boxes[symbol] for symbol in graph.outputs]

    if model.is_subclass:  # its graph is that of its `call`, which may differ from pass to pass
        for layer in model.layers:
            box(drawing, layer, [], [])
    else:
        inputs: Any = model.inputs or leaves(model.input)  # which raises if there is no shape yet
        draw(drawing, model, [box(drawing, one.node.layer, [], [one]) for one in inputs])
    drawing.layout("dot")
    if suffix not in (".svg", ".pdf"):
        inches = max(map(float, drawing.graph_attr["bb"].split(","))) / 72
        drawing.graph_attr["dpi"] = min(dpi, _LONGEST_SIDE / inches)
    with replacing(to_file) as partial:
        partial.write_bytes(drawing.draw(format=suffix[1:]))
    if (display := sys.modules.get("IPython.display")) and suffix != ".pdf":
        return (display.SVG if suffix == ".svg" else display.Image)(filename=str(to_file))
    return None


def _state(layer: Layer) -> str:
    return "trainable" if layer.trainable else "frozen"


def _plain(text: Any) -> str:
    """`text`, with the characters that Graphviz reads as commands made ordinary."""
    return str(text).replace("\\", "\\\\").replace("&", "&amp;").replace("<", "&lt;")
