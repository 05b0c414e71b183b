"""Starts ONNX Runtime sessions, from a file or from operators and weights given one by one."""

from typing import TYPE_CHECKING, Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

if TYPE_CHECKING:
    from onnx import NodeProto, TensorProto, ValueInfoProto

Array = NDArray[Any]

_OPERATOR_SETS = {"": 20, "com.microsoft": 1}
_IR_VERSION = 9
_INLINE_BYTES = 1024
_BLOCK = 128


class Session:
    def __init__(self, model: str | bytes, weights: dict[str, Array] | None = None) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # A pool of its own would not survive a fork.
        options.log_severity_level = 4
        self._weights = weights  # The session may go on reading them in place.
        if weights:
            values = list(map(onnxruntime.OrtValue.ortvalue_from_numpy, weights.values()))
            options.add_external_initializers(list(weights), values)
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def run(self, **inputs: Array) -> Array:
        output: Array = self._session.run(None, inputs)[0]
        return output


class Graph:
    """A value is named by a text. Wherever one is wanted, an array stands for a constant."""

    def __init__(self) -> None:
        import onnx

        self._onnx = onnx
        self._inputs: list[ValueInfoProto] = []
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._weights: dict[str, Array] = {}
        """Handed over apart from the graph, which would otherwise be copied twice."""

    def input(self, name: str, dtype: type, *shape: int | str) -> str:
        kind = self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._inputs.append(self._onnx.helper.make_tensor_value_info(name, kind, shape))
        return name

    def __call__(self, operator: str, *operands: str | Array, **attributes: Any) -> str:
        domain, _, name = operator.rpartition(".")
        output = f"value{len(self._nodes)}"
        inputs = [self._constant(each) if isinstance(each, np.ndarray) else each for each in operands]
        self._nodes.append(self._onnx.helper.make_node(name, inputs, [output], domain=domain, **attributes))
        return output

    def linear(self, value: str, weight: Array, bias: Array) -> str:
        """In 8 bits, with a scale for each block of a row: one scale for all would be swamped by outliers."""
        outputs, inputs = weight.shape
        blocks = weight.astype(np.float32).reshape(outputs, -1, _BLOCK)
        scales = np.maximum(abs(blocks).max(axis=-1, keepdims=True) / 127, 1e-12)
        codes = (blocks / scales + 128.5).astype(np.uint8)
        layout = {"K": inputs, "N": outputs, "bits": 8, "block_size": _BLOCK}
        product = self("com.microsoft.MatMulNBits", value, codes, scales.ravel(), accuracy_level=4, **layout)
        return self("Add", product, bias.astype(np.float32))

    def session(self, output: str) -> Session:
        helper = self._onnx.helper
        result = helper.make_tensor_value_info(output, self._onnx.TensorProto.FLOAT, None)
        model = helper.make_model(
            helper.make_graph(self._nodes, "network", self._inputs, [result], self._constants),
            opset_imports=[helper.make_opsetid(*each) for each in _OPERATOR_SETS.items()],
            ir_version=_IR_VERSION,
        )
        return Session(model.SerializeToString(), self._weights)

    def _constant(self, array: Array) -> str:
        onnx, name = self._onnx, f"constant{len(self._constants)}"
        if array.nbytes <= _INLINE_BYTES:
            tensor = onnx.numpy_helper.from_array(array, name)
        else:
            kind = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
            tensor = onnx.TensorProto(name=name, data_type=kind, dims=array.shape)
            tensor.data_location = onnx.TensorProto.EXTERNAL
            tensor.external_data.add(key="location", value=name)
            self._weights[name] = np.ascontiguousarray(array)
        self._constants.append(tensor)
        return name
