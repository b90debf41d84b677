"""The logs as files for TensorBoard."""

from pathlib import Path
from typing import Any

from minidl.callbacks.base import Callback, Logs
from minidl.support.arguments import positive, refuse_unsupported
from minidl.support.files import PathLike, writable_folder


class TensorBoard(Callback):
    """Writes each epoch's scores under `log_dir`, in `train` and `validation`, with Keras's tags.

    Every `histogram_freq` epochs it adds a histogram of each weight. With `update_freq="batch"`
    or a number of batches, it writes the running training scores too. `write_graph` adds the
    model's summary as text.
    """

    def __init__(
        self,
        log_dir: PathLike = "logs",
        histogram_freq: int = 0,
        write_graph: bool = True,
        write_images: bool = False,
        *,
        update_freq: str | int = "epoch",
        **options: Any,
    ) -> None:
        refuse_unsupported("TensorBoard", options)
        self.log_dir, self.histogram_freq = Path(log_dir).expanduser(), histogram_freq
        self.write_graph, self.write_images = write_graph, write_images
        self.update_freq = 1 if update_freq == "batch" else update_freq
        if self.update_freq != "epoch":
            positive('update_freq, if it is not "epoch" or "batch",', self.update_freq)
        self._writers: dict[str, Any] = {}

    def _writer(self, run: str) -> Any:
        from tensorboardX import SummaryWriter

        if run not in self._writers:
            # A second writer in the same second would otherwise replace the first one's file.
            folder = writable_folder(self.log_dir / run)
            suffix = f".{len(list(folder.iterdir()))}"
            self._writers[run] = SummaryWriter(str(folder), filename_suffix=suffix)
        return self._writers[run]

    def on_train_begin(self, logs: Logs | None = None) -> None:
        writer = self._writer("train")  # a folder that cannot be written is refused now
        if self.write_graph:
            lines: list[str] = []
            self.model.summary(print_fn=lines.append)
            writer.add_text("model", "".join(f"    {line}\n" for line in lines))

    def on_train_batch_end(self, batch: int, logs: Logs) -> None:
        step = self.model.steps_trained
        if self.update_freq != "epoch" and step % self.update_freq == 0:
            for name, value in logs.items():
                self._writer("train").add_scalar(f"batch_{name}", value, step)

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        for name, value in {"learning_rate": self.model.optimizer.learning_rate, **logs}.items():
            run = "validation" if name.startswith("val_") else "train"
            self._writer(run).add_scalar(f"epoch_{name.removeprefix('val_')}", value, epoch)
        if self.histogram_freq and epoch % self.histogram_freq == 0:
            self._write_weights(epoch)
        for writer in self._writers.values():
            writer.flush()

    def on_test_end(self, logs: Logs) -> None:
        training = bool(self._writers)
        for name, value in logs.items():
            tag = f"evaluation_{name}_vs_iterations"
            self._writer("validation").add_scalar(tag, value, self.model.steps_trained)
        if not training:
            self.on_train_end()

    def _write_weights(self, epoch: int) -> None:
        writer = self._writer("train")
        for layer in self.model.all_layers():
            for weight in layer._own_weights:
                tag, value = f"{layer.name}/{weight.name}", weight.value
                writer.add_histogram(f"{tag}/histogram", value, epoch, bins=30)
                if self.write_images:  # a column for each output, from black to white
                    table = value.reshape(-1, *value.shape[-1:] or (1,))
                    shades = (table - table.min()) / (table.max() - table.min() or 1)
                    writer.add_image(f"{tag}/image", shades, epoch, dataformats="HW")

    def on_train_end(self, logs: Logs | None = None) -> None:
        while self._writers:
            self._writers.popitem()[1].close()
