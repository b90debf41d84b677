import shutil

import pytest

from minidl.data import scan_folder
from minidl.workflow.run.folder import write_csv
from tests.data.samples import class_folders, save

ROWS = [("1", "cat"), ("2", "dog"), ("3", "cat"), ("4", "émeu")]
LABELS = {f"{number}.png": label for number, label in ROWS}


def labels_of(source, **options):
    found = scan_folder(source, **options)
    names = [path.relative_to(found.root).as_posix() for path in found.paths]
    return {name: found.class_names[i] for name, i in zip(names, found.labels, strict=True)}


def table(folder, header="path,label", row="images/{}.png,{}", name="labels.csv", **options):
    for number, _ in ROWS:
        save(folder / "images" / f"{number}.png")
    text = "\n".join([header, *(row.format(*cells) for cells in ROWS)]) + "\n"
    (folder / name).write_text(text, **{"encoding": "utf-8", **options})
    return folder / name


@pytest.mark.parametrize(
    ("header", "row", "options"),
    [
        ("path,label", "images/{}.png,{}", {"encoding": "utf-8-sig", "newline": "\r\n"}),
        ("path\tlabel", "images/{}.png\t{}", {"encoding": "utf-16"}),
        ("Path;Label;p", "images\\{}.png;{};0,93", {"newline": "\r"}),
        ("sep=;\nfile;class", "./images/{}.png;{}\n;", {}),
        ("My photos, May,\n,,\n,Image name,Label", ",{}.png,{}\n", {}),
        ('"filename", "category"', '"{}.PNG", "{} "', {}),
        (",image_id,breed", "0,{},{}", {}),
        ("class,filepaths", "{1},/content/drive/images/{0}.png", {}),
        ("Bild,Tier", "{}.png,{}", {}),
        ("", "images/{}.png {}", {}),
        ("path,label,suggested,p(cat)", "images/{}.png,{},dog,0.1", {}),
    ],
)
def test_a_table_is_read_however_it_was_saved(tmp_path, header, row, options):
    path = table(tmp_path, header, row, **options)
    assert labels_of(path) == labels_of(tmp_path) == LABELS
    assert scan_folder(path).splits is None and not scan_folder(path).remarks


def test_a_corrected_table_is_handed_back(tmp_path):
    photos = class_folders(tmp_path / "photos", {"=a/monday": 2, "'b/friday": 3})
    rows = [
        [photos / "'b/friday/2.png", "", "train", "=a"],
        ["../photos/=a/monday/0.png", "=a", "train", "'b"],
        ["../photos/=a/monday/1.png", "'b", "test", "'b"],
        ["../photos/'b/friday/0.png", "'b", "train", ""],
        [photos / "'b/friday/1.png", "'b", "validation", ""],
    ]
    write_csv(tmp_path / "run/labels.csv", ["path", "label", "split", "suggested"], rows)
    found = scan_folder(tmp_path / "run/labels.csv")
    assert (found.root, found.class_names) == (photos, ["'b", "=a"])
    assert found.labels.tolist() == [0, 1, 0, 0]
    assert found.splits.tolist() == ["train", "train", "validation", "test"]
    assert found.groups("folder") == ["friday", "monday", "friday", "monday"]
    assert "1 row of labels.csv with no label, such as row 2" in found.remarks[0]


def test_a_path_may_lead_through_a_zip(tmp_path):
    path = table(tmp_path / "photos", row="photos.zip/images/{}.png,{}")
    shutil.make_archive(tmp_path / "photos", "zip", tmp_path / "photos")
    path = path.rename(tmp_path / "labels.csv")
    shutil.rmtree(tmp_path / "photos")
    assert labels_of(path) == LABELS
