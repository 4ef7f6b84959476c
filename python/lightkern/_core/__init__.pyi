# The types of the extension module, whichever instruction set it was built for.

from . import assignment as assignment
from . import features as features
from . import statistics as statistics
from . import lightrnn as lightrnn

version: str
isa: str
eigen: str
compiler: str
