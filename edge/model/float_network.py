"""Running the paper's LSTM, which stays in float: int8 conversion takes it minutes, or spoils its answers."""

import numpy as np

from edge.frontends.base import Tensors
from edge.model.interpreter import Interpreter, OpResolverType  # type: ignore[attr-defined]


class FloatNetwork:
    def __init__(self, tflite: bytes) -> None:
        # The reference kernels are slower, but the only ones whose float arithmetic a Cortex-A9 runs.
        interpreter = Interpreter(
            model_content=tflite, num_threads=1, experimental_op_resolver_type=OpResolverType.BUILTIN_REF
        )
        self._run = interpreter.get_signature_runner()

    def __call__(self, inputs: Tensors) -> Tensors:
        windows = len(next(iter(inputs.values())))
        answers = [
            self._run(**{name: values[window, None] for name, values in inputs.items()})
            for window in range(windows)
        ]
        return {name: np.concatenate([answer[name] for answer in answers]) for name in answers[0]}
