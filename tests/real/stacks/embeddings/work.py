"""Embeds a data set and searches it. The wheel of Faiss and conda's torch each bring an OpenMP."""

import os

os.environ["HF_HUB_OFFLINE"] = "1"

import datasets
import tokenizers
from sentence_transformers import SentenceTransformer, models

texts = ["the cat sat", "a dog ran", "rain fell today"]
tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(unk_token="?"))
tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
tokenizer.train_from_iterator(texts)
model = SentenceTransformer(modules=[models.StaticEmbedding(tokenizer, embedding_dim=64)])
datasets.Dataset.from_dict({"text": texts}).to_parquet("texts.parquet")
data = datasets.Dataset.from_parquet("texts.parquet")
data = data.map(lambda row: {"vector": model.encode(row["text"])}).add_faiss_index("vector")
assert data.get_nearest_examples("vector", model.encode("dog ran"), k=1)[1]["text"] == ["a dog ran"]
