"""A classifier with the language-model loss, and a frozen encoder: python benchmarks/language_model.py

Times run from the start of the first step to the end of the last, with no warm-up left out.
"""

import time

from harness import isolated, trained_seconds
from text_cases import BANKING, MINILM, Case

DECODER = Case("distilbert/distilgpt2", (BANKING,), steps=12)
FROZEN = Case(MINILM, (BANKING,), steps=312)


def padded_loop():
    """Seconds and real tokens of the usual `transformers` loop: one padded pass, with all its logits."""
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    rows = DECODER.rows(BANKING)
    classes = rows["category"].rank("dense").to_torch().long() - 1
    tokenizer = transformers.AutoTokenizer.from_pretrained(DECODER.encoder, pad_token="<|endoftext|>")
    batches = [
        tokenizer(own.to_list(), padding=True, return_tensors="pt")
        for own in (rows["text"].slice(start, 32) for start in range(0, len(rows), 32))
    ]
    model = transformers.AutoModelForCausalLM.from_pretrained(DECODER.encoder, dtype=torch.float32).train()
    head = torch.nn.Linear(model.config.hidden_size, int(classes.max()) + 1)
    parameters = [*model.parameters(), *head.parameters()]
    optimizer = torch.optim.AdamW(parameters, 1e-4, fused=True)

    start = time.perf_counter()
    for batch, wanted in zip(batches, classes.split(32), strict=True):
        labels = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)
        outputs = model(**batch, labels=labels, output_hidden_states=True, use_cache=False)
        last = outputs.hidden_states[-1][range(32), batch["attention_mask"].sum(1) - 1]
        (0.5 * outputs.loss + 0.5 * torch.nn.functional.cross_entropy(head(last), wanted)).backward()
        del outputs
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        optimizer.zero_grad()
    return time.perf_counter() - start, sum(int(batch["attention_mask"].sum()) for batch in batches)


def auxiliary():
    config = DECODER.config()
    config["tasks"]["category"]["weight"] = 0.5
    config["tasks"]["text"] = {"kind": "language_model", "weight": 0.5}
    return trained_seconds(config)


def frozen(epochs):
    return trained_seconds(FROZEN.config(steps=FROZEN.steps * epochs, freeze="encoder"))


if __name__ == "__main__":
    (theirs, tokens), their_peak = isolated(padded_loop)
    ours, our_peak = isolated(auxiliary)
    print(f"DistilGPT2 with a classifier and the language-model loss, {tokens:,} real tokens")
    print(f"  padded loop {tokens / theirs:5.0f} tokens/s {their_peak:6,.0f} MB")
    print(f"  Plait       {tokens / ours:5.0f} tokens/s {our_peak:6,.0f} MB")
    print(f"  {theirs / ours:.2f} times the speed, in {our_peak / their_peak:.0%} of the memory", flush=True)
    one, ten = (isolated(frozen, epochs)[0] for epochs in (1, 10))
    print(f"Frozen MiniLM-L6: one epoch {one:.1f} s, ten epochs {ten:.1f} s, {ten / one:.2f} times as long")
