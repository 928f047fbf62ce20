"""Trains distilgpt2 and lets it write, and notes the CPU time of each in a file."""

# mypy: ignore-errors
import json
import sys
import time

import torch
from transformers import AutoModelForCausalLM

torch.manual_seed(0)
model = AutoModelForCausalLM.from_pretrained(sys.argv[1])
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
tokens = torch.randint(50_000, (3, 4, 128))
seconds = {}

started = time.process_time()
written = model.generate(tokens[0, :1, :16], min_new_tokens=48, max_new_tokens=48, do_sample=False)
seconds["generate 48 tokens"] = time.process_time() - started

started = time.process_time()
model.train()
losses = []
for batch in tokens:
    optimizer.zero_grad()
    loss = model(batch, labels=batch).loss
    loss.backward()
    optimizer.step()
    losses.append(loss.item())
seconds["3 AdamW steps of 4 x 128 tokens"] = time.process_time() - started
seconds["the whole program"] = time.process_time()

with open(sys.argv[2], "a") as file:
    print(json.dumps([torch._C._len_torch_dispatch_stack() > 0, seconds]), file=file)
results = {"written": written, "losses": losses, "last layer": model.transformer.h[-1]}
