"""The table that `model.summary()` prints."""

from collections.abc import Iterator
from typing import Any

from minidl.graph.conventions import shapes_of
from minidl.layer import Layer
from minidl.layers.graph import Graph
from minidl.support.trees import one_or_list


def summary_lines(
    graph: Any, expand_nested: bool, show_trainable: bool, line_length: int | None
) -> list[str]:
    """One row for each layer: output shape, parameter count, and the engine that runs it.

    The table is `line_length` wide, or as wide as it must be to cut nothing off.
    """
    engines, made_by = {}, {}
    if graph.inputs or graph.built_for:
        given = [one.shape for one in graph._connected().inputs]
        sized = [(None, *(n or 224 for n in shape[1:])) for shape in given]
        engines = graph.current_engine().engines(sized)
        made_by = graph.lower(given).made_by

    def rows(graph: Graph, indent: str) -> Iterator[list[str]]:
        outputs = {node.layer: one_or_list(node.outputs) for node in reversed(graph.calls)}
        for layer in graph.layers:
            yield [
                f"{indent}{layer.name} ({type(layer).__name__})",
                str(shapes_of(outputs.get(layer, made_by.get(layer))) or "?"),
                f"{layer.count_params():,}" if layer.built else "?",
                _engine(layer, engines),
                ("yes" if layer.trainable_variables else "no") if layer.weights else "",
            ]
            if expand_nested and isinstance(layer, Graph):
                yield from rows(layer, indent + "  ")

    table = [["Layer (type)", "Output shape", "Params", "Engine", "Trainable"], *rows(graph, "")]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)][: 4 + show_trainable]
    widths[0] += max((line_length or 0) - (sum(widths) + 2 * len(widths) - 2), 0)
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
    if not graph.inputs:
        return [*lines, "The shapes will come from the first data, or from an Input(shape) first."]
    return [
        *lines,
        f"Total params: {graph.count_params():,}",
        f"Trainable params: {trainable:,}",
        f"Non-trainable params: {graph.count_params() - trainable:,}",
    ]


def _engine(layer: Layer, engines: dict[Any, set[bool]]) -> str:
    compiled = set().union(*(engines.get(one, ()) for one in layer.all_layers()))
    if len(compiled) > 1:
        return "mixed"
    return "compiled" if True in compiled else "NumPy" if compiled else ""
