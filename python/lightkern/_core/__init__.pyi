# The types of the extension module, whichever instruction set it was built for.

version: str
isa: str
eigen: str
compiler: str
