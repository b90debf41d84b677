"""The `minidl` command: its options. What each command does is in the file of its name."""

import argparse
import importlib
import json
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout

from minidl.support.cores import cores
from minidl.support.terminal import say
from minidl.support.version import __version__
from minidl.workflow.commands.exits import clear_errors
from minidl.workflow.run.settings import AUGMENTS, MODELS

_DATA = "a folder or zip with a folder for each class, perhaps in splits; or a table of labels"
_MODEL = "a .keras or .h5 file, or a run folder"
_RUN = "a folder that minidl train made"
_GROUP_BY = (
    'split afresh, keeping sessions together: "folder" (the sub-folder within a class), '
    '"prefix" (the file name without its frame number) or a regular expression on the file name'
)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Results go to stdout, and everything else to stderr."""
    options = vars(_parser().parse_args(arguments))
    name, as_json, stdout = options.pop("command"), options.pop("json", False), sys.stdout
    os.environ.setdefault("OMP_NUM_THREADS", str(cores()))  # NumPy's own threads know no quota
    with clear_errors():
        command = importlib.import_module(f"minidl.workflow.commands.{name}").command
        with redirect_stdout(sys.stderr):
            for result, text in command(**options):
                with redirect_stdout(stdout):
                    if as_json or text:
                        say(json.dumps(result) if as_json else text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="minidl",
        description="From a folder of photos to a model and an honest report.",
        epilog="Start with: minidl train PHOTOS. Each command has its own --help.",
    )
    parser.add_argument("--version", action="version", version=f"minidl {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        # An option that is not given is not passed, so each default stands once, in its function.
        one = commands.add_parser(
            name, help=purpose, description=purpose, argument_default=argparse.SUPPRESS
        )
        one.add_argument("--json", action="store_true", help="print the result as JSON")
        return one

    check = command("check", "Find unreadable files, copies, leaks and shortcuts. Changes nothing.")
    _add_data(check)
    check.add_argument("--out", metavar="PAGE.html", help="also write a page that shows the pairs")
    check.add_argument("--overwrite", action="store_true", help="replace that page if it exists")
    _add_weights(check)

    _add_training(command("train", "Check, split, run the baseline, train, and write a report."))

    evaluate = command("evaluate", "Score the test split, or other photos. Each use is recorded.")
    evaluate.add_argument("run", metavar="RUN", help=_RUN)
    evaluate.add_argument("--split", choices=["train", "validation", "test"], help="default: test")
    evaluate.add_argument("--data", metavar="OTHER", help="other class folders, or the moved data")

    predict = command("predict", "Answer photos and clips. --json prints one object a line.")
    predict.add_argument("model", metavar="MODEL", help=_MODEL)
    predict.add_argument(
        "images", metavar="FILE_OR_FOLDER", nargs="+", help="images, clips, folders or zips"
    )
    predict.add_argument(
        "--draw", metavar="OUT", help="a file or folder for copies with the answers drawn on"
    )
    predict.add_argument("--overwrite", action="store_true", help="replace those if they exist")
    predict.add_argument(
        "--pixel-range",
        nargs=2,
        type=float,
        metavar=("BLACK", "WHITE"),
        help="for a model whose pixels were scaled outside it: 0 1 for x / 255",
    )
    predict.add_argument(
        "--preprocess",
        choices=["caffe", "tf", "torch"],
        help="or the mode of Keras's preprocess_input that scaled them",
    )
    predict.add_argument(
        "--bgr", action="store_true", help="for a model trained on cv2.imread's colours"
    )

    demo = command("demo", "Try a run on a local page, and review labels. Needs the demo extra.")
    demo.add_argument("run", metavar="RUN", help=_RUN)
    demo.add_argument("--data", metavar="FOLDER", help="the run's photos, if they have moved")
    demo.add_argument("--port", type=int, help="default: any free one")
    demo.add_argument(
        "--no-browser", action="store_false", dest="browser", help="only print the page's address"
    )

    compare = command("compare", "Show two runs side by side, and whether they really differ.")
    compare.add_argument("before", metavar="RUN", help="the run before a change")
    compare.add_argument("after", metavar="RUN", help="the run after it")

    report = command("report", "Draw a run's report again, after you have edited its plan.toml.")
    report.add_argument("run", metavar="RUN", help=_RUN)

    crops = command("crops", "Cut a YOLO export into ball and no_ball class folders.")
    crops.add_argument("export", metavar="EXPORT", help="a folder, a zip or a data.yaml")
    crops.add_argument("--out", metavar="FOLDER", help="default: crops")
    crops.add_argument("--ball-class", metavar="NAME", help="the class to cut out (default: ball)")
    crops.add_argument("--size", type=int, metavar="PIXELS", help="of a crop's side (default: 64)")
    crops.add_argument("--group-by", metavar="RULE", help=_GROUP_BY)
    crops.add_argument("--seed", type=int, help="default: 0")

    export = command("export", "Write a SavedModel, TFLite or ONNX model. Needs the keras extra.")
    export.add_argument("model", metavar="MODEL", help=_MODEL)
    export.add_argument(
        "out", metavar="OUT", help="a .tflite or .onnx file, or a SavedModel's folder"
    )
    export.add_argument(
        "--format", help="tf_saved_model, tflite or onnx (default: by OUT's ending)"
    )
    export.add_argument(
        "--int8",
        action="store_true",
        help="a TFLite file of a quarter the size; prints what it costs",
    )
    export.add_argument("--overwrite", action="store_true", help="replace OUT if it exists")
    return parser


def _add_training(train: argparse.ArgumentParser) -> None:
    add = train.add_argument
    _add_data(train)
    add("--out", metavar="RUN", help="the run folder (default: a new one in runs/)")
    add(
        "--model",
        choices=MODELS,
        help="default: features, a linear head on DINOv2; transfer is smaller, for phones",
    )
    add("--find", metavar="CLASS", help="find this class in whole frames; DATA is a YOLO export")
    add("--group-by", metavar="RULE", help=_GROUP_BY)
    add("--resplit", action="store_true", help="split afresh, although DATA has split folders")
    add("--plan", metavar="FILE", help="a plan.toml: label rules, split sizes, baseline, metrics")
    add("--seed", type=int, help="of the split and the training (default: 0)")
    add(
        "--epochs",
        type=int,
        help="of fine-tuning or the cnn (default: by the number of images), or of a finder (120)",
    )
    add(
        "--augment",
        choices=AUGMENTS,
        help="how much transfer and cnn vary the images (default: light)",
    )
    add(
        "--learning-rate",
        type=float,
        metavar="RATE",
        help="its peak, for transfer and cnn (default: by the batch size)",
    )
    add("--size", type=int, metavar="PIXELS", help="of the model's input (default: by the images)")
    add(
        "--flip",
        action=argparse.BooleanOptionalAction,
        help="mirror training images (default: where that is shown to keep their class)",
    )
    add("--resume", action="store_true", help="go on with an interrupted run")
    add(
        "--overwrite", action="store_true", help="replace the run in RUN, once the new one is ready"
    )
    _add_weights(train)


def _add_data(command: argparse.ArgumentParser) -> None:
    command.add_argument("data", metavar="DATA", help=_DATA)
    command.add_argument(
        "--classes", metavar="NAME", nargs="+", action="extend", help="use only these classes"
    )


def _add_weights(command: argparse.ArgumentParser) -> None:
    either = command.add_mutually_exclusive_group()
    either.add_argument("--weights", metavar="FILE", help="a local copy of the pretrained weights")
    either.add_argument(
        "--pixels-only",
        action="store_const",
        const=None,
        dest="weights",
        help="find copies without the pretrained base: quicker, but blind to look-alikes",
    )
