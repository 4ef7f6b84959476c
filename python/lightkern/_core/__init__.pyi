# The types of the extension module, whichever instruction set it was built for.

from . import assignment as assignment
from . import conditional as conditional
from . import features as features
from . import inference as inference
from . import learners as learners
from . import lightrnn as lightrnn
from . import statistics as statistics

version: str
isa: str
eigen: str
compiler: str
