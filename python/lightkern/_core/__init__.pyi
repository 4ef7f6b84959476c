# The types of the extension module, whichever instruction set it was built for.

from . import assignment as assignment
from . import conditional as conditional
from . import drift as drift
from . import features as features
from . import learners as learners
from . import lightrnn as lightrnn
from . import runtime as runtime
from . import statistics as statistics
from . import text as text

version: str
isa: str
eigen: str
compiler: str
