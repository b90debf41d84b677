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


def write(path, *lines, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines), encoding=encoding)
    return path


def test_a_competition_download_takes_its_labels_from_the_training_table(tmp_path):
    class_folders(tmp_path, {"train_images": 3, "test_images": 2})
    write(tmp_path / "train.csv", "id_code,diagnosis", "0,1", "1,0", "2,1", "3,0")
    write(tmp_path / "test.csv", "id_code", "0", "1")
    write(tmp_path / "sample_submission.csv", "id_code,diagnosis", "0,0", "1,0")
    expected = {"0.png": "1", "1.png": "0", "2.png": "1"}
    assert labels_of(tmp_path) == labels_of(tmp_path / "train.csv") == expected
    found = scan_folder(tmp_path)
    assert found.root.name == "train_images" and found.splits is None
    assert "train.csv, with labels from the column 'diagnosis'" in found.layout
    assert "2 images that no table labels" in found.remarks[0]
    assert "1 row of train.csv whose image is not there, such as row 5" in found.remarks[-1]


def test_roboflow_has_a_table_of_ticks_in_each_split(tmp_path):
    root = class_folders(tmp_path / "set", {"train": 4, "valid": 1})
    header = "filename, cat, dog, Unlabeled"
    rows = ["0.png, 1, 0, 0", "1.png, 0, 1, 0", "2.png, 0, 0, 1", "3.png, 1, 1, 0"]
    write(root / "train/_classes.csv", header, *rows)
    write(root / "valid/_classes.csv", header, "0.png, 0, 1, 0")
    for source in (root, shutil.make_archive(root, "zip", root)):
        assert labels_of(source) == {
            "train/0.png": "cat",
            "train/1.png": "dog",
            "valid/0.png": "dog",
        }
        found = scan_folder(source)
        assert found.splits.tolist() == ["train", "train", "validation"]
        assert "1 image with several labels" in found.remarks[-1]


def test_a_table_beside_class_folders_counts_only_if_it_disagrees(tmp_path):
    class_folders(tmp_path, {"cat": 2, "dog": 1})
    write(tmp_path / "credits.csv", "file,author", "cat/0.png,A", "cat/1.png,B", "dog/0.png,A")
    write(tmp_path / "labels.csv", "file,label", "cat/0.png,0", "cat/1.png,0", "dog/0.png,1")
    assert scan_folder(tmp_path).class_names == ["cat", "dog"]
    write(tmp_path / "labels.csv", "file,label", "cat/0.png,cat", "cat/1.png,dog", "dog/0.png,dog")
    with pytest.raises(
        ValueError, match=r"(?s)two ways.*1\.png is 'cat' by its folder.*labels\.csv"
    ):
        scan_folder(tmp_path)
    assert labels_of(tmp_path / "labels.csv")["cat/1.png"] == "dog"
    assert labels_of(tmp_path, class_names=["cat", "dog"])["cat/1.png"] == "cat"


def test_stray_folders_beside_a_table_are_not_taken_for_its_classes(tmp_path):
    class_folders(tmp_path, {".": 3, "docs": 1, "results": 1})
    write(tmp_path / "labels.csv", "file,label", "0.png,cat", "1.png,dog", "2.png,dog")
    with pytest.raises(ValueError, match=r"(?s)two ways.*cat, dog.*docs, results"):
        scan_folder(tmp_path)


def test_what_a_spreadsheet_does_to_cells_is_undone(tmp_path):
    for number in range(4):
        save(tmp_path / f"00{number}.jpg")
    path = write(tmp_path / "a.csv", "id,label", "0,rose", "1,Rose", "2.0,rose", "3,iris")
    assert list(labels_of(path).values()) == ["iris", "rose", "rose", "rose"]
    assert scan_folder(path).remarks == ["Took the label 'Rose' for 'rose'."]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["file,colour,size", "a/0.png,red,big"], "no column called label.*'colour', 'size'"),
        (["file,class,species", "a/0.png,x,y", "a/1.png,x,z"], "'class', 'species'"),
        (["path,label,split", "a/0.png,x,train", "a/1.png,y,trian"], "row 3: 'trian' is no split"),
        (["path,label", "0.png,x"], "row 2: '0.png' could be .* or "),
        (["path,label", "c/0.png,x"], "names no image that can be found"),
        (["path,label", "a/0.png,émeu"], 'row 2. Save it as "CSV UTF-8"'),
        (["path,x,y", "a/0.png,1,1", "a/1.png,1,1"], "several labels to 2 of 2"),
        (["path,x,y", "a/0.png,1,0", "a/1.png,0,1", "b/0.png,0,#N/A"], "row 4: '#N/A' is neither"),
        (["a/0.png 1 x", "a/1.png 0 y"], "has no header"),
        (["filename,class,xmin", "a/0.png,x,1", "a/0.png,x,5"], "is detection data"),
        (["path,label", 'a/0.png,"x', "a/1.png,y"], "quotation mark"),
    ],
)
def test_a_table_that_cannot_be_read_for_sure_is_refused(tmp_path, lines, message):
    class_folders(tmp_path, {"a": 2, "b": 2})
    with pytest.raises(ValueError, match=message):
        scan_folder(write(tmp_path / "labels.csv", *lines, encoding="cp1252"))


def test_a_label_of_0_or_1_beside_another_mark_is_not_one_hot(tmp_path):
    class_folders(tmp_path, {".": 3})
    path = write(tmp_path / "a.csv", "id,target,is_valid", "0.png,0,1", "1.png,1,1", "2.png,0,0")
    assert labels_of(path) == {"0.png": "0", "2.png": "0", "1.png": "1"}


def test_a_workbook_is_named_as_one(tmp_path):
    class_folders(tmp_path, {"images": 2})
    for source in (write(tmp_path / "labels.xlsx", "PK"), tmp_path):
        with pytest.raises(ValueError, match="is a workbook"):
            scan_folder(source)


def test_a_table_in_a_zip_cannot_point_outside_it(tmp_path):
    outside = class_folders(tmp_path / "outside", {"a": 1, "b": 1})
    write(tmp_path / "set/labels.csv", "path,label", f"{outside}/a/0.png,x", f"{outside}/b/0.png,y")
    assert len(scan_folder(tmp_path / "set").paths) == 2
    with pytest.raises(ValueError, match="no class folders"):
        scan_folder(shutil.make_archive(tmp_path / "set", "zip", tmp_path / "set"))
