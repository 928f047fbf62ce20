"""Fine-tunes a tiny Llama with LoRA until its loss falls."""

import os

os.environ["HF_HUB_OFFLINE"] = "1"

from datasets import Dataset
from peft import LoraConfig, get_peft_model
from rouge_score.rouge_scorer import RougeScorer
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments, set_seed

set_seed(0)
sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
model = LlamaForCausalLM(LlamaConfig(vocab_size=16, num_hidden_layers=1, **sizes))
model = get_peft_model(model, LoraConfig(task_type="CAUSAL_LM", target_modules="all-linear"))
data = Dataset.from_dict({"input_ids": [list(range(3, 15))] * 80})
data = data.map(lambda row: {"labels": row["input_ids"]})
settings = TrainingArguments(
    "out", num_train_epochs=2, learning_rate=0.02, logging_steps=5, report_to=[], use_cpu=True
)
trainer = Trainer(model, settings, train_dataset=data)
trainer.train()
losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
assert losses[-1] < losses[0], losses
assert os.path.exists("out/checkpoint-20/adapter_model.safetensors")
assert RougeScorer(["rouge1"]).score("the loss fell", "the loss fell")["rouge1"].fmeasure == 1
