"""Refusing a loss that does not suit the way a model ends, since the pair could not learn."""

from typing import Any


def check_pairing(loss: Any, activation: str | None, units: int) -> None:
    """`activation` makes the model's output: "linear" for a bare Dense, or None if not known."""
    wanted, name = getattr(loss, "activation", None), type(loss).__name__
    if units == 1 and "softmax" in (activation, wanted):
        raise ValueError(
            "A softmax or categorical loss over one unit always gives 1, so nothing can be "
            'learnt. For two classes use Dense(1, activation="sigmoid") with '
            'loss="binary_crossentropy".'
        )
    if not hasattr(loss, "of_logits"):
        return
    if loss.from_logits and activation in ("sigmoid", "softmax"):
        raise ValueError(
            f"The model ends in {activation}, so it gives probabilities, but {name} was told "
            f"from_logits=True. Remove from_logits=True, or remove the {activation}."
        )
    if not loss.from_logits and activation in ("linear", "relu", "tanh", "silu", "gelu"):
        raise ValueError(
            f"{name} needs probabilities, but the model's last activation is {activation}. End in "
            f'activation="{wanted}", or in none and pass from_logits=True.'
        )
