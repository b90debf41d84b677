import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from minidl.workflow.curves import join_histories, read_curves
from minidl.workflow.evaluation import Evaluation
from minidl.workflow.plots import plot_confusion, plot_curves, plot_images
from minidl.workflow.prototype import PrototypeClassifier
from minidl.workflow.recipes.networks import prototype_model


def test_prototypes_are_class_means_and_distances_are_l1():
    nearest = PrototypeClassifier([[0.9, 0.8], [0.7, 0.6], [0.1, 0.2]], [0, 0, 1])
    np.testing.assert_allclose(nearest.prototypes, [[0.8, 0.7], [0.1, 0.2]])
    np.testing.assert_allclose(nearest.distances([[0.0, 1.0]]), [[1.1, 0.9]])
    assert nearest.predict([[0.0, 1.0]]).tolist() == [1]
    with pytest.raises(ValueError, match=r"\[1, 2\]"):
        PrototypeClassifier([[0], [1]], [1, 2])


def test_the_prototype_model_ranks_classes_as_the_prototypes_do():
    images = np.random.default_rng(0).integers(256, size=(60, 5, 4, 3), dtype=np.uint8)
    labels = np.arange(30) % 3
    distances = PrototypeClassifier(images[:30], labels).distances(images[30:])
    probabilities = prototype_model(images[:30], labels).predict(images[30:], verbose=0)
    np.testing.assert_array_equal(np.argsort(-probabilities), np.argsort(distances))


def test_scores_agree_with_scikit_learn_and_scipy():
    rng = np.random.default_rng(0)
    labels = rng.choice(4, 200, p=[0.6, 0.2, 0.15, 0.05])
    scores = rng.random((200, 4)) + 0.4 * np.eye(4)[labels]
    ours, predicted = Evaluation(labels, scores, "abcd"), scores.argmax(axis=1)
    theirs = metrics.precision_recall_fscore_support(labels, predicted, average=None)
    np.testing.assert_allclose([ours.precision, ours.recall, ours.f1, ours.support], theirs)
    np.testing.assert_array_equal(ours.confusion, metrics.confusion_matrix(labels, predicted))
    assert ours.balanced_accuracy == pytest.approx(
        metrics.balanced_accuracy_score(labels, predicted)
    )
    assert ours.top_k(2) == pytest.approx(metrics.top_k_accuracy_score(labels, scores, k=2))
    wilson = binomtest(int(ours.correct.sum()), 200).proportion_ci(method="wilson")
    assert ours.interval == pytest.approx(tuple(wilson), abs=1e-6)


@pytest.mark.parametrize("wrong", [0, 6])
def test_five_copies_of_each_image_do_not_narrow_the_interval(wrong):
    labels = np.arange(40) % 2
    predicted = np.where(np.arange(40) < wrong, 1 - labels, labels)
    once = Evaluation(labels, predicted, "ab")
    copied = Evaluation(labels.repeat(5), predicted.repeat(5), "ab", np.arange(40).repeat(5))
    assert copied.interval == pytest.approx(once.interval)
    assert copied.balanced_interval == pytest.approx(once.balanced_interval)


def test_every_form_of_labels_and_outputs_scores_alike():
    for labels in ([0, 1, 1], [[0.0], [1.0], [1.0]], np.eye(2)[[0, 1, 1]]):
        for outputs in ([0, 0, 1], [[0.1], [0.5], [0.9]], [[3, 1], [2, 1], [0, 1]]):
            assert Evaluation(labels, outputs, "ab").most_confused == ("b", "a", 1)
    with pytest.raises(ValueError, match="Label 2"):
        Evaluation([1, 2], [0, 1], "ab")


@pytest.mark.parametrize(
    ("verdict", "loss", "val_loss", "accuracy", "val_accuracy"),
    [
        ("learning", [0.6, 0.4, 0.3], [0.6, 0.4, 0.3], 0.9, 0.88),
        ("overfitting", [0.6, 0.3, 0.1], [0.6, 0.5, 0.5], 0.99, 0.8),
        ("overfitting", [0.5, 0.3, 0.2, 0.1], [0.3, 0.4, 0.5, 0.6], 0.97, 0.9),
        ("underfitting", [0.69, 0.68, 0.68], [0.69, 0.69, 0.68], 0.56, 0.55),
        ("suspiciously perfect", [0.2, 0.01], [0.1, 0.001], 1.0, 1.0),
    ],
)
def test_curves_are_read(verdict, loss, val_loss, accuracy, val_accuracy):
    history = {
        "loss": loss,
        "val_loss": val_loss,
        "accuracy": [accuracy],
        "val_accuracy": [val_accuracy],
    }
    reading = read_curves(history)
    assert reading.verdict == verdict
    assert reading.text.lower().startswith(verdict)


@pytest.mark.filterwarnings("error")
def test_plots_draw_any_name_and_display_in_a_notebook():
    names = ["$a^^$", "兔子"]
    history = join_histories({"loss": [2.0], "lr": [1.0]}, {"loss": [1.0]})
    assert history == {"loss": [2.0, 1.0]}
    confusion = plot_confusion(Evaluation([0, 1], [0, 0], names))
    sheet = plot_images(np.zeros((2, 4, 4, 1)), names, title=names[0])
    for figure in (confusion, sheet, plot_curves(history, 1, names[0])):
        assert figure._repr_png_().startswith(b"\x89PNG")
    axes = confusion.axes[0]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("predicted class", "true class")
    assert [label.get_text() for label in axes.get_yticklabels()] == names
