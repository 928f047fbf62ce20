"""Encodes a clip with conda's ffmpeg, reads it with a wheel's own copy, and denoises a frame."""

import os
import subprocess

os.environ["HF_HUB_OFFLINE"] = "1"

import av
import einops
import moviepy
import torch
from diffusers import DDIMScheduler, UNet2DModel

source = ["-f", "lavfi", "-i", "testsrc=duration=1:size=32x32:rate=10"]
subprocess.run(["ffmpeg", "-loglevel", "error", *source, "clip.mp4"], check=True)
frames = [frame.to_ndarray(format="rgb24") for frame in av.open("clip.mp4").decode(video=0)]
assert len(frames) == 10 and moviepy.VideoFileClip("clip.mp4").duration == 1
batch = torch.from_numpy(einops.rearrange(frames[:2], "t h w c -> t c h w")) / 255
blocks = {"down_block_types": ["DownBlock2D"], "up_block_types": ["UpBlock2D"]}
model, scheduler = UNet2DModel(block_out_channels=[32], **blocks), DDIMScheduler()
scheduler.set_timesteps(3)
for time in scheduler.timesteps:
    batch = scheduler.step(model(batch, time).sample, time, batch).prev_sample
assert batch.isfinite().all()
