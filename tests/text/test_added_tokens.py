import pytest
import torch
import transformers

from plait.inputs.text.pretrained import add_tokens

SIZES = {"vocab_size": 50, "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


@pytest.mark.parametrize(
    ("kind", "tables"),
    [("gpt2", 1), ("llama", 2), ("phi", 3)],  # tied, apart, and apart with a bias
)
def test_old_rows_stay_and_every_new_one_starts_near_its_words(kind, tables):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **SIZES, bos_token_id=0, eos_token_id=0)
    model = transformers.AutoModelForCausalLM.from_config(config)
    before = {name: own.data.normal_().clone() for name, own in model.named_parameters()}

    add_tokens(model, [[3], [4, 9]])

    after = {name: own.data for name, own in model.named_parameters()}
    assert all(after[name][: len(old)].equal(old) for name, old in before.items())
    grown = [own for own in after.values() if len(own) == 52]
    assert len(grown) == tables
    for table in grown:
        wanted = torch.stack([table[3], (table[4] + table[9]) / 2])
        torch.testing.assert_close(table[50:], wanted, rtol=0, atol=0.5)
    assert model(torch.tensor([[1, 51]])).logits.shape == (1, 2, 52)
