"""Transfer learning in two phases, in plain Keras: python two_phase.py DATA

DATA holds one folder of photos for each class. Writes best.keras here.
"""

import argparse

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from keras.applications.efficientnet import EfficientNetB0, preprocess_input
from keras.callbacks import EarlyStopping, ModelCheckpoint, ReduceLROnPlateau

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data")
parser.add_argument("--size", type=int, default=224)
parser.add_argument("--epochs", type=int, nargs=2, default=[10, 5], help="of each phase")
parser.add_argument("--untrained", action="store_true", help="download no ImageNet weights")
options = parser.parse_args()
keras.utils.set_random_seed(0)

train, validation = keras.utils.image_dataset_from_directory(
    options.data,
    label_mode="categorical",
    image_size=(options.size, options.size),
    validation_split=0.2,
    subset="both",
    seed=0,
)
class_names = train.class_names
train = train.cache().shuffle(1000).prefetch(tf.data.AUTOTUNE)
validation = validation.cache().prefetch(tf.data.AUTOTUNE)

augmentation = keras.Sequential(
    [
        layers.RandomFlip("horizontal"),
        layers.RandomRotation(0.15),
        layers.RandomZoom(0.1),
        layers.RandomBrightness(0.2),
        layers.RandomContrast(0.15),
    ],
    name="augmentation",
)
base = EfficientNetB0(
    include_top=False,
    weights=None if options.untrained else "imagenet",
    input_shape=(options.size, options.size, 3),
    pooling="avg",
)
base.trainable = False

inputs = keras.Input(shape=(options.size, options.size, 3))
x = preprocess_input(augmentation(inputs))
x = base(x, training=False)
x = layers.Dense(512, activation="relu")(x)
x = layers.Dropout(0.4)(x)
x = layers.Dense(256, activation="relu")(x)
x = layers.Dropout(0.3)(x)
model = keras.Model(inputs, layers.Dense(len(class_names), activation="softmax")(x))

checkpoint = ModelCheckpoint("best.keras", monitor="val_accuracy", save_best_only=True)


def train_phase(learning_rate: float, first_epoch: int, epochs: int, patience: int) -> int:
    model.compile(
        optimizer=keras.optimizers.Adam(learning_rate=learning_rate),
        loss="categorical_crossentropy",
        metrics=["accuracy", keras.metrics.TopKCategoricalAccuracy(k=2, name="top_2")],
    )
    trainable = sum(int(np.prod(weight.shape)) for weight in model.trainable_weights)
    print(f"Training {trainable:,} parameters")
    history = model.fit(
        train,
        validation_data=validation,
        initial_epoch=first_epoch,
        epochs=first_epoch + epochs,
        callbacks=[
            EarlyStopping(monitor="val_accuracy", patience=patience, restore_best_weights=True),
            checkpoint,
            ReduceLROnPlateau(monitor="val_loss", factor=0.5, patience=3, min_lr=1e-7),
        ],
        verbose=2,
    )
    return history.epoch[-1] + 1


done = train_phase(1e-3, 0, options.epochs[0], patience=7)

base.trainable = True
for layer in base.layers[:-20]:
    layer.trainable = False
train_phase(1e-5, done, options.epochs[1], patience=5)

best = keras.models.load_model("best.keras")
loss, accuracy, top_2 = best.evaluate(validation, verbose=0)
print(f"Validation accuracy: {accuracy:.3f}, top 2: {top_2:.3f}")
images, labels = next(iter(validation))
predicted = np.argmax(best.predict(images, verbose=0)[0])
print(f"A {class_names[np.argmax(labels[0])]} is taken for a {class_names[predicted]}")
