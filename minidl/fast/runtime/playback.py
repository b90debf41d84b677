"""Playing a recording back: where its arrays go, and its tapes, forward and backward."""

from collections.abc import Collection

from minidl.fast.runtime import buffers
from minidl.fast.runtime.recording import Phase, Recording, Region
from minidl.fast.runtime.tape import Places, Tape, Unrepeatable
from minidl.layer import Array

LARGEST = 1 << 28  # bytes written in one replay; with more, Python's share is nil and Ctrl-C waits
_NOTHING = buffers.empty((0,))


class Playback:
    """A recording of one pass or two, such as y from (x, *weights) and then dx from (dy, ...).

    Scratch arrays lie side by side in three blocks that each replay borrows: one for each pass, and
    one for what the first keeps for the second. The `results` of a pass are arrays of their own.
    """

    def __init__(self, recording: Recording, *results: list[Array]) -> None:
        made = [_whole(recording, one) for arrays in results for one in arrays]
        self._shapes = [[one.shape for one in arrays] for arrays in results]
        written = sum(one.size for one in recording.scratch)
        if recording.spoilt or written > LARGEST or len(set(made)) < len(made):
            raise Unrepeatable
        first, *second = recording.phases
        used = [{span.region for _, span in phase.spans()} for phase in recording.phases]
        scratch = recording.scratch.difference(made)
        kept = scratch & used[0] & used[1] if second else set()
        held, self._held = _side_by_side(first, kept, reuse=False)
        self._draws = [draw for draw, _ in first.draws]
        self._tapes: list[tuple[Tape, tuple[int]]] = []
        draws, early = [region for _, region in first.draws], len(results[0])
        for phase, late in zip(recording.phases, ([], made[early:]), strict=False):
            own, room = _side_by_side(phase, scratch - kept, reuse=True)
            places: Places = {one: (0, at) for one, at in own.items()}
            places |= {one: (1, at) for one, at in held.items()}
            whole = [*made[:early], *draws, *late, *phase.given]
            places |= {one: (number, 0) for number, one in enumerate(whole, 2)}
            self._tapes.append((Tape(phase, places, recording.constants), room))

    def forward(self, given: list[Array]) -> tuple[list[Array], list[Array]]:
        """The first pass's results, and what the second needs of it."""
        (tape, room), results = self._tapes[0], list(map(buffers.empty, self._shapes[0]))
        kept = [buffers.empty(self._held) if self._held[0] else _NOTHING, *results]
        for draw in self._draws:
            kept.append(draw())
        tape.play((buffers.empty(room), *kept, *given))
        return results, kept

    def backward(self, kept: list[Array], given: list[Array]) -> list[Array]:
        (tape, room), results = self._tapes[1], list(map(buffers.empty, self._shapes[1]))
        tape.play((buffers.empty(room), *kept, *results, *given))
        return results


def _whole(recording: Recording, result: Array) -> Region:
    """The scratch array that a result is, perhaps in another shape."""
    region = recording.span(result).region
    if region not in recording.scratch or region.size != result.nbytes or result.dtype != "float32":
        raise Unrepeatable
    return region


def _side_by_side(
    phase: Phase, regions: Collection[Region], reuse: bool
) -> tuple[dict[Region, int], tuple[int]]:
    """Each region's offset in a block, and the block's shape. With `reuse`, a region takes the
    slot of one that no later launch reads: the latest freed, as the likeliest to be in cache."""
    uses = [(at, span.region) for at, span in phase.spans() if span.region in regions]
    last = {region: at for at, region in uses}
    offsets: dict[Region, int] = {}
    slots: list[tuple[int, int, int]] = []  # the launch that last uses it, its offset, its size
    end = 0
    for at, region in uses:
        if region in offsets:
            continue
        free = (
            one for one in slots if one[0] < at and region.size <= one[2] <= 4 * region.size + 64
        )
        if reuse and (slot := max(free, default=None)):
            slots.remove(slot)
            _, offset, size = slot
        else:
            # The gap keeps large arrays from agreeing in their low address bits, as `buffers` does.
            offset, size = end, -(-region.size // 64) * 64
            end += size + 19 * 64 * (size >= 4096)
        offsets[region] = offset
        slots.append((last[region], offset, size))
    return offsets, (end // 4,)
