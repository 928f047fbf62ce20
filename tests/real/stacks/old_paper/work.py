"""Counts a network's operations, tracks a point and scores some tags."""

import gym
import torch
from efficientnet_pytorch import EfficientNet
from filterpy.kalman import KalmanFilter
from fvcore.nn import FlopCountAnalysis
from seqeval.metrics import f1_score
from tensorboardX import SummaryWriter

network = EfficientNet.from_name("efficientnet-b0", image_size=32).eval()
operations = FlopCountAnalysis(network, torch.zeros(1, 3, 32, 32)).total()
assert operations > 1e6
with SummaryWriter("logs") as writer:
    writer.add_scalar("operations", operations)
tracker = KalmanFilter(1, 1)
tracker.H[:] = 1
for _ in range(20):
    tracker.predict()
    tracker.update(5)
assert abs(tracker.x.item() - 5) < 0.01
assert f1_score([["B-LOC", "O"]], [["B-LOC", "O"]]) == 1
assert gym.spaces.Discrete(2).sample() in (0, 1)
