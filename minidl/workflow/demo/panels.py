"""The page's panels as HTML, for one run. Every name in them is escaped, so it stays text."""

import re
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from PIL import Image

from minidl.data.video import Video
from minidl.support.files import PathLike
from minidl.workflow.answering import Classifier
from minidl.workflow.clips.answers import Answer
from minidl.workflow.commands.predict import open_model
from minidl.workflow.demo.inside import Inside
from minidl.workflow.demo.neighbours import SHOWN
from minidl.workflow.demo.review import Review
from minidl.workflow.demo.views import LARGE, ClassifierView, FinderView, picture, training_photo
from minidl.workflow.finding.finder import Finder
from minidl.workflow.reporting.heatmaps import with_heat
from minidl.workflow.run.folder import RunFolder
from minidl.workflow.run.settings import command_line

MOST_MOMENTS = 120  # frames of a clip that are kept to step through

FILES = Path(__file__).with_name("templates")
_TEMPLATES = jinja2.Environment(loader=jinja2.FileSystemLoader(FILES), autoescape=True)


def html(panel: str, **values: Any) -> str:
    """Fill one macro of panels.html."""
    text = str(getattr(_TEMPLATES.get_template("panels.html").module, panel)(**values))
    # Gradio reads the result as a template of its own, where braces in a name would be code.
    text = re.sub("[{}]", lambda brace: f"&#{ord(brace[0])};", text)
    return text.encode(errors="replace").decode()  # a file's name need not be Unicode


class Moment(NamedTuple):
    """A frame of a clip, saved as a photo, with the answer that it has in the clip."""

    path: Path
    answer: Answer


class Panels:
    """Requests come on several threads, and take turns at the model."""

    def __init__(self, run: PathLike, moved_to: PathLike | None = None) -> None:
        self.run = RunFolder(run)
        self.run.finished()
        self.model = open_model(self.run.path)
        self.inside, self._turn = Inside(self.model), threading.Lock()
        self.view: ClassifierView | FinderView
        self.review: Review | None = None
        if finder := Finder.of(self.model):
            if moved_to is not None:
                raise ValueError("A finder's page shows no training photos, so it takes no --data.")
            self.view = FinderView(finder)
        else:
            self.review = Review(self.run, moved_to)
            self.view = ClassifierView(self.run, Classifier(self.model), self.review.photos)

    def heading(self) -> str:
        name, finds = self.run.path.resolve().name, isinstance(self.view, FinderView)
        return html("heading", name=name, classes=self.model.class_names, finds=finds)

    def invitation(self) -> str:
        """What the page opens with: a training photo from each of the first classes."""
        if self.review is None:
            return html("invitation", photos={})
        photos, doubted = self.review.photos, {doubt.name for doubt in self.review.doubts}
        rows = (row for name, row in photos.rows.items() if name not in doubted)
        names = {row["label"]: row["path"] for row in rows if row["split"] == "train"}
        shown = {label: training_photo(photos, names[label]) for label in sorted(names)[:SHOWN]}
        return html("invitation", photos=shown)

    def photo(self, path: Path, answer: Answer | None = None, in_full: bool = True) -> str:
        """The answer for a photo, with its pictures. A clip's frame brings its own `answer`."""
        with self._turn:
            answer = answer or next(self.view.answerer.photos([path]))
            if "error" in answer:
                raise ValueError(f"Cannot read {path.name}: {answer['error']}.")
            shown = self.view.shown(path, answer, in_full)
        if "found" in answer:
            return html("finds", answer=answer, classes=self.model.class_names, **shown)
        return html("classes", answer=answer, **shown)

    def clip(self, path: Path, folder: Path) -> Iterator[tuple[list[Moment], str]]:
        """The moments so far and the clip's panel, as it is answered. Frames go into `folder`."""
        video, step = Video(path), 1
        answers, frames = self.view.answerer.clip(video), iter(Video(path))
        moments: list[Moment] = []
        while True:
            with self._turn:
                answer = next(answers)
            if "frame" not in answer:
                break
            pixels = next(frames).pixels
            if not moments or answer["frame"] >= moments[-1].answer["frame"] + step:
                if len(moments) == MOST_MOMENTS:  # thinned out, so that length costs no room
                    for dropped in moments[1::2]:
                        dropped.path.unlink()
                    moments, step = moments[::2], 2 * step
                moments = [*moments, Moment(folder / f"{answer['frame']}.jpg", answer)]
                Image.fromarray(pixels).save(moments[-1].path, quality=95)
            yield moments, html("watching", frame=answer["frame"] + 1, frames=video.stated)
        yield moments, html("clip", name=path.name, whole=answer, classes=self.model.class_names)

    def maps(self, path: Path, index: int) -> str:
        """The maps of the layer at `index` for a photo."""
        with self._turn:
            maps, ground = self.view.maps(path, self.inside, index)
        pictures = [picture(with_heat(ground, values)) for values in maps.values]
        return html("maps", maps=maps, photo=picture(ground), pictures=pictures)

    def doubt(self, review: Review, index: int, choices: list[str | None]) -> str:
        """The doubtful label at `index`, and how far the review has come."""
        doubt = review.doubts[index]
        photo = training_photo(review.photos, doubt.name, LARGE)
        return html(
            "doubt",
            doubt=doubt,
            photo=photo or doubt.thumbnail,
            is_lost=not photo,
            index=index,
            choices=choices,
        )

    def next_training(self) -> str:
        return html("next_training", command=command_line("train", self.run.labels))
