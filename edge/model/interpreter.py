"""Running a fully int8 TFLite network on float arrays."""

from importlib.util import find_spec

import numpy as np

from edge.frontends.base import Tensors

if find_spec("ai_edge_litert"):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType
else:  # 32-bit ARM
    from tflite_runtime.interpreter import Interpreter, OpResolverType


class Int8Network:
    def __init__(self, tflite: bytes) -> None:
        # The XNNPACK delegate costs memory and a line on standard error, and gains nothing on so small a net.
        self._interpreter = Interpreter(
            model_content=tflite,
            num_threads=1,
            experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        )
        # Only the signature keeps Keras's names; the plain lists of tensors come in any order.
        signature = self._interpreter.get_signature_runner()
        self._inputs, self._outputs = signature.get_input_details(), signature.get_output_details()
        del signature  # the interpreter refuses to run while anything refers into it
        self._interpreter.allocate_tensors()

    @property
    def tensor_types(self) -> set[type]:
        return {tensor["dtype"] for tensor in self._interpreter.get_tensor_details()}

    def __call__(self, inputs: Tensors) -> Tensors:
        interpreter = self._interpreter
        given = []
        for name, tensor in self._inputs.items():
            scale, zero = tensor["quantization"]
            steps = np.minimum(np.maximum(np.rint(inputs[name] / scale + zero), -128), 127)
            given.append((tensor["index"], steps.astype(np.int8)[:, None]))
        windows = len(given[0][1])
        taken = [
            (out["index"], np.empty((windows, out["shape"][1]), np.float32)) for out in self._outputs.values()
        ]
        for window in range(windows):
            for index, values in given:
                interpreter.set_tensor(index, values[window])
            interpreter.invoke()
            for index, results in taken:
                results[window] = interpreter.get_tensor(index)
        return {
            name: (results - tensor["quantization"][1]) * tensor["quantization"][0]
            for (name, tensor), (_, results) in zip(self._outputs.items(), taken, strict=True)
        }
