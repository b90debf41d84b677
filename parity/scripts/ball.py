"""Ball or no ball, in plain Keras: python ball.py DATA [EPOCHS]

DATA holds train/ and validation/, each with ball/ and no_ball/. Writes ball.keras here.
"""

import sys
from pathlib import Path

import keras
import numpy as np
from keras import layers

data = Path(sys.argv[1])
epochs = int(sys.argv[2]) if len(sys.argv) > 2 else 15
keras.utils.set_random_seed(0)

train = keras.utils.image_dataset_from_directory(
    data / "train",
    label_mode="binary",
    class_names=["no_ball", "ball"],
    image_size=(64, 64),
    batch_size=32,
)
validation = keras.utils.image_dataset_from_directory(
    data / "validation",
    label_mode="binary",
    class_names=["no_ball", "ball"],
    image_size=(64, 64),
    batch_size=32,
    shuffle=False,
)

model = keras.Sequential(
    [
        keras.Input(shape=(64, 64, 3)),
        layers.Rescaling(1.0 / 255),
        layers.Conv2D(16, 3, activation="relu"),
        layers.MaxPooling2D(),
        layers.Conv2D(32, 3, activation="relu"),
        layers.MaxPooling2D(),
        layers.Conv2D(64, 3, activation="relu"),
        layers.MaxPooling2D(),
        layers.Flatten(),
        layers.Dense(64, activation="relu"),
        layers.Dense(1, activation="sigmoid"),
    ]
)
model.compile(optimizer="adam", loss="binary_crossentropy", metrics=["accuracy"])
model.summary()
history = model.fit(train, validation_data=validation, epochs=epochs, verbose=2)
print(f"Validation accuracy: {history.history['val_accuracy'][-1]:.3f}")

model.save("ball.keras")
reloaded = keras.models.load_model("ball.keras")
image = keras.utils.load_img(validation.file_paths[-1], target_size=(64, 64))
batch = np.expand_dims(keras.utils.img_to_array(image), 0)
print(f"P(ball) for a ball: {reloaded.predict(batch, verbose=0)[0][0]:.3f}")
