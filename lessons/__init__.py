"""The course. Each chapter is one script here, from which its notebook and its page are made."""

import sys

from lessons.support.launching import Launcher

sys.meta_path.insert(0, Launcher())
