"""The models that `minidl train` builds, and how it fits them."""
