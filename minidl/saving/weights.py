from contextlib import nullcontext as blank_weights
