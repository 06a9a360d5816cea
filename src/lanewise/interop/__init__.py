"""Other libraries' arrays as arguments. No library is imported here: an array of one shows that it has been."""

from lanewise.capture.extensions import EXTENSIONS
from lanewise.interop.cuda import OnGpu
from lanewise.interop.dask import OnDask
from lanewise.interop.host import OnHost
from lanewise.interop.pytorch.autograd import WithAutograd
from lanewise.interop.tables import Tables
from lanewise.jitted.adapters import ADAPTERS

ADAPTERS.extend([WithAutograd(), OnGpu(), OnDask(), OnHost()])
EXTENSIONS.append(Tables)
