"""Running a fully int8 TFLite network on float arrays."""

from importlib.util import find_spec
from itertools import accumulate, pairwise

import numpy as np

from edge.frontends.base import Tensors
from edge.preprocess.operands import joined, row, scalar

if find_spec("ai_edge_litert"):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType
else:  # 32-bit ARM
    from tflite_runtime.interpreter import Interpreter, OpResolverType

_LOWEST, _HIGHEST = scalar(-128), scalar(127)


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
        inputs, outputs = signature.get_input_details(), signature.get_output_details()
        del signature  # the interpreter refuses to run while anything refers into it
        self._interpreter.allocate_tensors()
        # The inputs are quantised side by side in one array, and the outputs by looking each byte up.
        self._input_names = list(inputs)
        widths = [int(tensor["shape"][1]) for tensor in inputs.values()]
        spans = pairwise(accumulate(widths, initial=0))
        self._inputs = [
            (tensor["index"], slice(*span)) for tensor, span in zip(inputs.values(), spans, strict=True)
        ]
        self._scale, self._zero = map(
            row, np.repeat([each["quantization"] for each in inputs.values()], widths, 0).T
        )
        steps = np.arange(256, dtype=np.uint8).view(np.int8).astype(np.float32)
        self._outputs = [
            (name, tensor["index"], (steps - tensor["quantization"][1]) * tensor["quantization"][0])
            for name, tensor in outputs.items()
        ]

    @property
    def tensor_types(self) -> set[type]:
        return {tensor["dtype"] for tensor in self._interpreter.get_tensor_details()}

    def __call__(self, inputs: Tensors) -> Tensors:
        interpreter = self._interpreter
        given = np.concatenate([inputs[name] for name in self._input_names], 1)
        steps = np.minimum(np.maximum(np.rint(given / self._scale + self._zero), _LOWEST), _HIGHEST).astype(
            np.int8
        )
        answers = []
        for window in range(len(steps)):
            for index, columns in self._inputs:
                interpreter.set_tensor(index, steps[window : window + 1, columns])
            interpreter.invoke()
            answers.append([interpreter.get_tensor(index) for _, index, _ in self._outputs])
        return {
            name: values.take(joined(results).view(np.uint8))
            for (name, _, values), results in zip(self._outputs, zip(*answers, strict=True), strict=True)
        }
