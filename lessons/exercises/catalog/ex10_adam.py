"""Adam: a step size for each entry of each weight.

    m = beta_1 * m + (1 - beta_1) * g           a moving average of the gradient
    v = beta_2 * v + (1 - beta_2) * g**2        and of its square

Both start at zero, so at step t they are too small by the factors (1 - beta_1**t) and
(1 - beta_2**t). Divide those out, to get m_hat and v_hat. Then return

    w - learning_rate * m_hat / (sqrt(v_hat) + epsilon)

`update` is called for each weight at each step, with its value w and its gradient g. The two slots
are m and v. The same two arrays come back at the next step, so write into them: `a[...] = b` fills
the array a, while `a = b` only moves the name. t is self.iterations, which counts from 1, and the
learning rate is self.learning_rate.
"""

import numpy as np

from lessons.exercises.checking import Student, expect_optimizer
from minidl.optimizers import Optimizer


class Adam(Optimizer):
    slot_count = 2
    beta_1, beta_2, epsilon = 0.9, 0.999, 1e-8

    def update(self, w: np.ndarray, g: np.ndarray, *slots: np.ndarray) -> np.ndarray:
        # solution
        m, v = slots
        m[...] = self.beta_1 * m + (1 - self.beta_1) * g
        v[...] = self.beta_2 * v + (1 - self.beta_2) * g**2
        m_hat = m / (1 - self.beta_1**self.iterations)
        v_hat = v / (1 - self.beta_2**self.iterations)
        return w - self.learning_rate * m_hat / (np.sqrt(v_hat) + self.epsilon)
        # end


# ---- for the checker ----

HINTS = [
    "Start with `m, v = slots`, and write into each with [...], as for momentum.",
    "In step 1, m_hat is g and v_hat is g**2, so every entry moves by the learning rate.",
    "m_hat and v_hat are new arrays. The slots must keep the uncorrected averages.",
]


def check(student: Student) -> None:
    expect_optimizer(student.Adam(0.1), Adam(0.1))
