"""The part of poptorch's interface that the Python runner uses, on the CPU.

It keeps a second copy of the weights, as a device does, so that a missing transfer shows.
"""

import copy
from types import SimpleNamespace
from typing import Any

import torch

__version__ = "0.0"
Options = dict
optim = SimpleNamespace(SGD=torch.optim.SGD)


def ipuHardwareIsAvailable() -> bool:
    return True


def ipuHardwareVersion() -> int:
    return 2


def identity_loss(loss: Any, reduction: str) -> Any:
    return loss


class Executor:
    def __init__(self, module: Any, options: Any, optimizer: Any = None) -> None:
        self.host = module
        self.device: Any = None
        self.optimizer = optimizer

    def __call__(self, *inputs: Any) -> Any:
        if not self.isCompiled():
            self.device = copy.deepcopy(self.host)
        output = self.device(*inputs)
        if self.optimizer:
            step = torch.optim.SGD(self.device.parameters(), self.optimizer.defaults["lr"])
            step.zero_grad()
            output.backward()
            step.step()
        return output.detach()

    def isCompiled(self) -> bool:
        return self.device is not None

    def copyWeightsToDevice(self) -> None:
        self.device.load_state_dict(self.host.state_dict())

    def copyWeightsToHost(self) -> None:
        self.host.load_state_dict(self.device.state_dict())

    def destroy(self) -> None:
        self.device = None


inferenceModel = trainingModel = Executor
