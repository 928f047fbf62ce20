"""Fits a line with Lightning, configured by Hydra and logged for TensorBoard."""

import lightning
import torch
from hydra.utils import instantiate
from omegaconf import OmegaConf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

lightning.seed_everything(0)
settings = {"rate": 0.1, "model": {"_target_": "regress.Regression", "rate": "${rate}"}}
model = instantiate(OmegaConf.create(settings).model)
trainer = lightning.Trainer(max_epochs=5, log_every_n_steps=1)
trainer.fit(model, torch.utils.data.DataLoader(torch.randn(128, 3), batch_size=16))
losses = EventAccumulator(trainer.logger.log_dir).Reload().Scalars("loss")
assert losses[-1].value < 0.01
