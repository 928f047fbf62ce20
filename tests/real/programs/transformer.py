"""Fine-tunes the first layers of a pretrained MiniLM to tell the topic of a sentence."""

import torch
import transformers
from tokenizers import Tokenizer

SENTENCES = {
    "The goalkeeper saved a penalty in the last minute.": "sport",
    "She won the marathon by two seconds.": "sport",
    "Simmer the onions in butter until they are soft.": "food",
    "This bread needs more salt and a hotter oven.": "food",
    "The telescope found a planet around a distant star.": "space",
    "A rocket carried the probe towards Jupiter.": "space",
    "The bank raised its interest rate again.": "money",
    "Shares fell after the company reported a loss.": "money",
}


def main(models, small):
    torch.manual_seed(0)
    folder = models / "sentence-transformers/all-MiniLM-L6-v2"
    encoder, loading = transformers.BertModel.from_pretrained(
        folder,
        num_hidden_layers=1 if small else 2,
        add_pooling_layer=False,
        output_loading_info=True,
    )
    assert not loading["missing_keys"]
    encoder.train().embeddings.word_embeddings.requires_grad_(False)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_padding(length=8 if small else 32)
    tokenizer.enable_truncation(8 if small else 32)

    topics = list(set(SENTENCES.values()))
    texts = list(SENTENCES)[::2] if small else list(SENTENCES) * 3
    encoded = [tokenizer.encode(text) for text in texts]
    data = torch.utils.data.TensorDataset(
        torch.tensor([each.ids for each in encoded]),
        torch.tensor([each.attention_mask for each in encoded]),
        torch.tensor([topics.index(SENTENCES[text]) for text in texts]),
    )
    head = torch.nn.Linear(encoder.config.hidden_size, len(topics))
    trained = [each for each in (*encoder.parameters(), *head.parameters()) if each.requires_grad]
    optimizer = torch.optim.AdamW(trained, lr=1e-4)
    losses = []
    for ids, mask, labels in torch.utils.data.DataLoader(data, 2 if small else 12, shuffle=True):
        hidden = encoder(input_ids=ids, attention_mask=mask).last_hidden_state
        pooled = (hidden * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        loss = torch.nn.functional.cross_entropy(head(pooled), labels)
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimizer.step()
        losses.append(loss.item())
    return {"losses": losses, **encoder.encoder.state_dict(), **head.state_dict()}
