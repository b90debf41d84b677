"""Numbers in sentences."""


def counted(count: int, noun: str) -> str:
    """As in "1 image" and "2,000 images"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
