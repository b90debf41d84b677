"""Where each built-in exercise stands in the course. Numbers only name the files."""

CHAPTERS = {
    2: ["softmax", "cross_entropy"],
    3: [
        *("relu", "sigmoid", "dense", "dense_forward"),
        *("finite_differences", "bug_mixing", "bug_loss", "graph_walk"),
    ],
    4: ["he_initialization", "momentum", "adam", "training_loop", "milestone_digits"],
    5: ["convolution_forward", "convolution", "bug_blur", "strided_convolution", "max_pooling"],
    6: ["ball_cnn", "milestone_ball_cnn"],
    7: ["dropout"],
    8: ["batch_norm", "residual", "depthwise"],
    10: ["layer_norm", "attention", "milestone_transformer"],
    11: ["same_answers"],
}
CHAPTER_OF = {name: chapter for chapter, names in CHAPTERS.items() for name in names}

FIRST_EDITION = 18  # a folder that minidl 0.1.0 started holds the exercises up to this number

# These train a network, so they are given more time.
TRAINING = {name for name in CHAPTER_OF if "milestone" in name} | {"ball_cnn", "same_answers"}
