"""numpy, imported on first use: loading a task must not pay for it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["Array", "np"]

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Array = NDArray[Any]
else:

    class _Numpy:
        def __getattr__(self, name):
            if name.startswith("__"):
                raise AttributeError(name)
            value = vars(self)[name] = getattr(import_module("numpy"), name)
            return value

    np, Array = _Numpy(), Any
