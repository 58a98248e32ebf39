"""Train 3D object classifiers from CAD models, measure them under sensor noise and occlusion, and classify real scans.

`__init__.pyi` lists the public names. Each loads on first use, which keeps `import voxproof` and `--help` quick.
"""

import lazy_loader

__version__ = "0.3.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
