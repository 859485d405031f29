"""Running a fully int8 TFLite network on float arrays."""

from collections.abc import Collection
from importlib.util import find_spec
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from edge.arrays import constant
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

_LOWEST, _HIGHEST = constant(-128), constant(127)


class _SideBySide:
    """Several tensors as the columns of one array, so that all are quantised in one step."""

    def __init__(self, tensors: dict[str, dict[str, Any]]) -> None:
        widths = [int(tensor["shape"][1]) for tensor in tensors.values()]
        spans = [slice(*span) for span in pairwise(accumulate(widths, initial=0))]
        self.columns = dict(zip(tensors, spans, strict=True))
        self.indices = {tensor["index"]: self.columns[name] for name, tensor in tensors.items()}
        quantisation = [tensor["quantization"] for tensor in tensors.values()]
        self.scale, self.zero = (
            np.repeat(quantisation, widths, axis=0).T[:, None].astype(np.float32, order="C")
        )


class Int8Network:
    def __init__(self, tflite: bytes, ignored: Collection[str] = ()) -> None:
        """ignored: outputs that are not wanted, and inputs that only they depend on."""
        self._interpreter = Interpreter(
            model_content=tflite, num_threads=1, experimental_op_resolver_type=_KERNELS
        )
        with silenced():  # XNNPACK announces itself
            self._interpreter.allocate_tensors()
        # Only the signature keeps Keras's names; the plain lists of tensors come in any order.
        signature = self._interpreter.get_signature_runner()
        inputs, outputs = signature.get_input_details(), signature.get_output_details()
        del signature  # the interpreter refuses to run while anything refers into it
        self._inputs, self._outputs = (
            _SideBySide({name: tensor for name, tensor in side.items() if name not in ignored})
            for side in (inputs, outputs)
        )

    @property
    def tensor_types(self) -> set[type]:
        return {tensor["dtype"] for tensor in self._interpreter.get_tensor_details()}

    def __call__(self, inputs: Tensors) -> Tensors:
        interpreter, given, taken = self._interpreter, self._inputs, self._outputs
        steps = np.concatenate([inputs[name] for name in given.columns], axis=1) / given.scale + given.zero
        steps = np.minimum(np.maximum(np.rint(steps), _LOWEST), _HIGHEST).astype(np.int8)
        results: list[Any] = []
        for window in range(len(steps)):  # the network was converted for one at a time
            for index, columns in given.indices.items():
                interpreter.set_tensor(index, steps[window : window + 1, columns])
            interpreter.invoke()
            results += map(interpreter.get_tensor, taken.indices)
        steps = np.concatenate(results, axis=1).reshape(len(steps), -1)
        values = (steps.astype(np.float32) - taken.zero) * taken.scale
        return {name: values[:, columns] for name, columns in taken.columns.items()}
