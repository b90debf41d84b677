"""The table that `model.summary()` prints."""

from collections.abc import Iterator

from minidl.layer import Layer, one_or_list
from minidl.layers.graph import Graph


def summary_lines(
    graph: Graph, in_numpy: set[Layer], expand_nested: bool, show_trainable: bool
) -> list[str]:
    """One row for each layer: output shape, parameter count, and the engine that runs it."""

    def rows(graph: Graph, indent: str) -> Iterator[list[str]]:
        outputs = {node.layer: node.outputs for node in reversed(graph.calls)}
        for layer in graph.layers:
            symbols = outputs.get(layer) or (layer.nodes[0].outputs if graph.built else ())
            yield [
                f"{indent}{layer.name} ({type(layer).__name__})",
                str(one_or_list([symbol.shape for symbol in symbols]) or "?"),
                f"{layer.count_params():,}" if layer.built else "?",
                _engine(layer, in_numpy) if layer in outputs else "",
                ("yes" if layer.trainable_variables else "no") if layer.weights else "",
            ]
            if expand_nested and isinstance(layer, Graph):
                yield from rows(layer, indent + "  ")

    table = [["Layer (type)", "Output shape", "Params", "Engine", "Trainable"], *rows(graph, "")]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)][: 4 + show_trainable]
    header, *body = (
        "  ".join(
            cell.rjust(width) if column == 2 else cell.ljust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=False))
        ).rstrip()
        for row in table
    )
    rule = "-" * (sum(widths) + 2 * len(widths) - 2)
    trainable = sum(weight.value.size for weight in graph.trainable_variables)
    lines = [f'Model: "{graph.name}"', header, rule, *body, rule]
    if not graph.built:
        return [*lines, "The shapes will come from the first data, or from an Input(shape) first."]
    return [
        *lines,
        f"Total params: {graph.count_params():,}",
        f"Trainable params: {trainable:,}",
        f"Non-trainable params: {graph.count_params() - trainable:,}",
    ]


def _engine(layer: Layer, in_numpy: set[Layer]) -> str:
    working = [one for one in layer.all_layers() if one.nodes and one.nodes[0].inputs]
    slow = [one in in_numpy for one in working if not isinstance(one, Graph)]
    return "NumPy" if all(slow) else "mixed" if any(slow) else "compiled"
