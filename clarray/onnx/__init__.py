"""Running ONNX models on any OpenCL device. Install the extra `clarray[onnx]` to read them."""

from clarray import _lazy
from clarray.onnx._model import load
from clarray.onnx._session import InferenceSession

__all__ = ["InferenceSession", "load"]
__getattr__, __dir__ = _lazy.sub_namespace(__name__, __all__)
