"""CIFAR-100: 60,000 small photos in 100 fine classes and 20 coarse ones, by Alex Krizhevsky."""

from minidl.datasets.cifar import read_archive
from minidl.datasets.download import Split
from minidl.support.arguments import one_of

SHA256 = "85cd44d02ba6437773c5bbd22e183051d648de2e7d6b014e1ef29b855ba677a7"


def load_data(label_mode: str = "fine") -> tuple[Split, Split]:
    """(x_train, y_train), (x_test, y_test): uint8 images (N, 32, 32, 3) and labels (N, 1)."""
    return read_archive(
        "cifar-100-python.tar.gz",
        "cifar-100-python-target_archive",
        SHA256,
        training=["train"],
        test="test",
        labels=f"{one_of('label_mode', label_mode, 'fine', 'coarse')}_labels".encode(),
    )
