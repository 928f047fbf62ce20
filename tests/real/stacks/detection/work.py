"""Uses OpenCV's contributed modules, which two other OpenCV wheels would hide, and ONNX."""

import os

os.environ["NO_ALBUMENTATIONS_UPDATE"] = os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import albumentations
import cv2
import numpy
import onnxruntime
import supervision
import torch
import torchvision
from pycocotools import mask

image = numpy.zeros((64, 64), "uint8")
image[20:40, 10:50] = 255
assert 0 < cv2.ximgproc.thinning(image).sum() < image.sum()
flipped = albumentations.HorizontalFlip(p=1)(image=image)["image"]
assert mask.area(mask.encode(numpy.asfortranarray(flipped // 255))) == 800
boxes = torchvision.ops.masks_to_boxes(torch.from_numpy(flipped)[None])
assert supervision.Detections(boxes.numpy()).area.tolist() == [39 * 19]

model, batch = torch.nn.Conv2d(1, 2, 3), torch.rand(1, 1, 8, 8)
torch.onnx.export(model, batch, "model.onnx", input_names=["x"], dynamo=False)
(output,) = onnxruntime.InferenceSession("model.onnx").run(None, {"x": batch.numpy()})
assert numpy.allclose(output, model(batch).detach(), atol=1e-5)
