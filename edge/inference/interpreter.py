"""Running a fully int8 TFLite network on float arrays."""

from importlib.util import find_spec

import numpy as np

from edge.inference.front_end import Tensors
from edge.quiet import silenced

if find_spec("ai_edge_litert"):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    RUNTIME = "ai-edge-litert"
    _KERNELS = OpResolverType.AUTO  # with XNNPACK, which is four times as fast
else:  # 32-bit ARM
    from tflite_runtime.interpreter import Interpreter, OpResolverType

    RUNTIME = "tflite-runtime"
    _KERNELS = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES  # some of XNNPACK's kernels crash a Cortex-A9


class Int8Network:
    def __init__(self, tflite: bytes) -> None:
        self._interpreter = Interpreter(
            model_content=tflite, num_threads=1, experimental_op_resolver_type=_KERNELS
        )
        with silenced():  # XNNPACK announces itself
            self._interpreter.allocate_tensors()
        # Only the signature keeps Keras's names; the plain lists of tensors come in any order.
        signature = self._interpreter.get_signature_runner()
        self._inputs, self._outputs = signature.get_input_details(), signature.get_output_details()
        del signature  # the interpreter refuses to run while anything refers into it

    @property
    def tensor_types(self) -> set[type]:
        return {tensor["dtype"] for tensor in self._interpreter.get_tensor_details()}

    def __call__(self, inputs: Tensors) -> Tensors:
        interpreter, quantised = self._interpreter, {}
        for name, tensor in self._inputs.items():
            scale, zero = tensor["quantization"]
            quantised[tensor["index"]] = np.rint(inputs[name] / scale + zero).clip(-128, 127).astype(np.int8)
        windows = len(inputs[name])
        outputs = {
            name: np.empty((windows, each["shape"][1]), np.float32) for name, each in self._outputs.items()
        }
        for window in range(windows):  # the network was converted for one at a time
            for index, steps in quantised.items():
                interpreter.set_tensor(index, steps[window, None])
            interpreter.invoke()
            for name, tensor in self._outputs.items():
                outputs[name][window] = interpreter.get_tensor(tensor["index"])
        for name, tensor in self._outputs.items():
            scale, zero = tensor["quantization"]
            outputs[name] = (outputs[name] - zero) * scale
        return outputs
