"""Fine-tunes a small language model on a few sentences in PyTorch, and generates text with it.

It needs `transformers`, and downloads the model from Hugging Face unless it is given a folder.
"""

import argparse
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import gkfuse.torch

SENTENCES = [
    "A fused kernel reads its inputs once, and keeps the rest in registers.",
    "A region is the part of a graph that runs in one call.",
    "A product is fastest when its operands are packed for the cache.",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--steps", type=int, default=12)
    arguments = parser.parse_args()

    torch.manual_seed(0)
    tokenizer: Any = AutoTokenizer.from_pretrained(arguments.model)
    tokenizer.pad_token = tokenizer.eos_token
    model: Any = AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.float32)
    model.forward = torch.compile(model.forward, backend="gkfuse")  # `generate` calls it too.
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    update = torch.compile(optimizer.step, backend="gkfuse")

    batch = tokenizer([sentence + tokenizer.eos_token for sentence in SENTENCES], padding=True, return_tensors="pt")
    labels = batch.input_ids.masked_fill(batch.attention_mask == 0, -100)
    model.train()
    for step in range(arguments.steps):
        logits = model(**batch, use_cache=False).logits
        loss = torch.nn.functional.cross_entropy(logits[:, :-1].flatten(0, 1), labels[:, 1:].flatten())
        loss.backward()
        update()
        optimizer.zero_grad()
        print(f"step {step}: loss {loss.item():.3f}")

    prompt = tokenizer("A fused kernel", return_tensors="pt")
    tokens = model.eval().generate(**prompt, max_new_tokens=20, do_sample=False, pad_token_id=tokenizer.eos_token_id)
    print(tokenizer.decode(tokens[0], skip_special_tokens=True))
    print(gkfuse.torch.report())


if __name__ == "__main__":
    main()
