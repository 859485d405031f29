"""Running the paper's LSTM, which stays in float: int8 conversion works only unrolled, and takes minutes."""

from collections.abc import Collection

import numpy as np

from edge.inference.front_end import Tensors
from edge.inference.interpreter import RUNTIME, Interpreter, OpResolverType  # type: ignore[attr-defined]
from firmware_bridge.errors import WavefixError


class FloatNetwork:
    def __init__(self, tflite: bytes, ignored: Collection[str] = ()) -> None:
        if RUNTIME == "tflite-runtime":  # its float LSTM kills a Cortex-A9 with an illegal instruction
            raise WavefixError(
                "this model is one of the paper's LSTMs, which do not run on 32-bit ARM. Use a 64-bit system, "
                "or train without --network."
            )
        interpreter = Interpreter(
            model_content=tflite,
            num_threads=1,
            experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        )
        self._run = interpreter.get_signature_runner()

    def __call__(self, inputs: Tensors) -> Tensors:
        windows = len(next(iter(inputs.values())))
        answers = [
            self._run(**{name: values[window, None] for name, values in inputs.items()})
            for window in range(windows)
        ]
        return {name: np.concatenate([answer[name] for answer in answers]) for name in answers[0]}
