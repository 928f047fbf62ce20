"""Draws, stores and augments an image, and takes one training step on it."""

import os

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

import albumentations
import cv2
import kornia
import matplotlib.pyplot as plt
import numpy
import timm
import torch
import torchvision
from albumentations.pytorch import ToTensorV2
from skimage.measure import label

image = cv2.circle(numpy.zeros((96, 96, 3), "uint8"), (48, 48), 20, (255, 255, 255), -1)
assert label(image[..., 0]).max() == 1
cv2.imwrite("circle.png", image)
assert torchvision.io.decode_image("circle.png").shape == (3, 96, 96)
steps = [albumentations.Rotate(p=1), albumentations.Resize(64, 64), albumentations.Normalize()]
batch = albumentations.Compose([*steps, ToTensorV2()])(image=image)["image"][None]
timm.create_model("resnet18")(kornia.filters.sobel(batch)).sum().backward()
boxes = torch.tensor([[0.0, 0, 10, 10], [1, 1, 10, 10]])
assert torchvision.ops.nms(boxes, torch.tensor([0.1, 0.9]), 0.5).tolist() == [1]
plt.imshow(image).figure.savefig("figure.png")
