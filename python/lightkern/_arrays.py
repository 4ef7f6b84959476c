"""The one place where a user's data becomes a checked array."""

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.floating]
