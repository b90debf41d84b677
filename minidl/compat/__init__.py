"""What older Keras scripts need besides Keras 3's names: generators, `tf`, and advice."""
