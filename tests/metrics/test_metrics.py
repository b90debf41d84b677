"""Metrics in `compile`, in callbacks and in files, and the inputs that they refuse."""

import numpy as np
import pytest
from sklearn import metrics as reference

import minidl
from minidl import metrics

rng = np.random.default_rng(0)
X = rng.normal(size=(200, 4)).astype("float32")
Y = (X[:, 0] + rng.normal(size=200) > 0).astype(int)


def gap(y_true, y_pred):
    return np.abs(y_true - y_pred)


def classifier(library, listed):
    model = library.Sequential([library.Input((4,)), library.layers.Dense(1, "sigmoid")])
    model.compile(library.optimizers.SGD(0.1), "binary_crossentropy", metrics=listed)
    return model


def test_scores_cover_the_whole_data_and_not_each_batch(engine):
    model = classifier(minidl, ["precision", metrics.Recall(), "AUC", "false_positives", gap])
    model.engine = engine
    logs = model.fit(X, Y, validation_data=(X, Y), epochs=2, batch_size=7, verbose=0).history
    p = model.predict(X, verbose=0)[:, 0]
    assert logs["val_precision"][-1] == pytest.approx(reference.precision_score(Y, p > 0.5))
    assert logs["val_recall"][-1] == pytest.approx(reference.recall_score(Y, p > 0.5))
    assert logs["val_AUC"][-1] == pytest.approx(reference.roc_auc_score(Y, p), abs=2e-3)
    assert logs["val_false_positives"][-1] == np.sum((p > 0.5) & (Y == 0))
    assert logs["val_gap"][-1] == pytest.approx(np.abs(Y - p).mean())


@pytest.mark.parametrize(
    ("metric", "best"),
    [
        ("AUC", max),
        (metrics.Precision(name="sure"), max),
        (metrics.Recall(), max),
        (metrics.FalseNegatives(name="missed"), min),
        (metrics.RootMeanSquaredError(name="rmse"), min),
    ],
)
def test_a_callback_knows_which_way_is_better(metric, best):
    model, name = classifier(minidl, [metric]), getattr(metric, "name", metric)
    stopping = minidl.callbacks.EarlyStopping(name, patience=9)
    scores = model.fit(X, Y, epochs=3, callbacks=[stopping], verbose=0).history[name]
    assert min(scores) < max(scores) and stopping.best == best(scores)


def test_files_keep_metrics_both_ways(tmp_path):
    keras, path = pytest.importorskip("keras"), tmp_path / "model.keras"
    for writer, reader in ((minidl, keras), (keras, minidl)):
        kinds = writer.metrics
        listed = [kinds.Precision(0.3), kinds.Recall(class_id=0), kinds.AUC(50, "PR")]
        listed += [kinds.AUC(thresholds=[0.3, 0.6], name="coarse"), kinds.TruePositives()]
        model = classifier(writer, [])
        model.compile(
            "sgd", writer.losses.Huber(0.5), metrics=[*listed, kinds.RootMeanSquaredError()]
        )
        scores = model.evaluate(X, Y[:, None], verbose=0)
        model.save(path)
        again = reader.models.load_model(path).evaluate(X, Y[:, None], verbose=0)
        np.testing.assert_allclose(again, scores, rtol=1e-5)


def test_a_segmenter_s_overlap_is_logged_and_saved(tmp_path):
    model = minidl.Sequential(
        [minidl.Input((5, 2, 4)), minidl.layers.Conv2D(2, 1, activation="softmax")]
    )
    model.compile(
        "adam", "sparse_categorical_crossentropy", [metrics.MeanIoU(2, sparse_y_pred=False)]
    )
    x, y = X.reshape(-1, 5, 2, 4), Y.reshape(-1, 5, 2, 1)
    model.save(tmp_path / "model.keras")
    _, found = minidl.models.load_model(tmp_path / "model.keras").evaluate(x, y, 3, verbose=0)
    said = model.predict(x, verbose=0).argmax(axis=-1).ravel()
    assert found == pytest.approx(reference.jaccard_score(Y, said, average="macro"))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: metrics.Precision()([0, 2], [0.1, 0.9]), "label 2"),
        (lambda: metrics.Recall()([0, 1], [[0.2, 0.8], [0.6, 0.4]]), "shape"),
        (lambda: metrics.Precision(class_id=2)([[0, 1]], [[0.2, 0.8]]), "class_id=2"),
        (lambda: metrics.Precision(thresholds=50), "between 0 and 1"),
        (lambda: metrics.AUC()([0, 1], [-2.0, 3.0]), "from_logits=True"),
        (lambda: metrics.AUC(multi_label=True), "multi_label"),
        (lambda: metrics.MeanIoU(2)([0, 1], [0.2, 0.9]), "sparse_y_pred=False"),
        (lambda: metrics.MeanIoU(2)([0, 255], [0, 1]), "from 0 to 1"),
        (lambda: metrics.Mean()([1, 2, 3], sample_weight=[1, 2]), "sample_weight"),
        (lambda: classifier(minidl, [metrics.Mean()]), "values of your own"),
        (lambda: classifier(minidl, [metrics.Recall([0.2, 0.5])]).evaluate(X, Y), "one threshold"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake()
