"""`minidl crops`: cutting a detection export into class folders."""

from pathlib import Path
from typing import Any

from minidl.data.crops import cut_crops
from minidl.data.image_set import check_replaceable
from minidl.support.files import writable_folder
from minidl.support.terminal import note
from minidl.workflow.commands.output import Results, counts_table


def command(export: str, out: str = "crops", **options: Any) -> Results:
    """How many crops of each class were written to each split."""
    out = str(Path(out).expanduser())
    check_replaceable(out)
    writable_folder(Path(out).resolve().parent)
    cut = cut_crops(export, **options)
    cut.write(out)
    for remark in cut.remarks:
        note(remark)
    counts = {
        name: {split: sizes[label] for split, sizes in cut.counts().items()}
        for label, name in enumerate(cut.class_names)
    }
    result = {"out": out, "counts": counts, "remarks": cut.remarks}
    yield result, f"{counts_table(counts)}\n\nCrops: {out}"
