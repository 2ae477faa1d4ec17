"""Tiny transformers with random weights, and the uncached forward pass that rescoring must agree with."""

import string

SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.3}


def save_tiny_model(directory, family="gpt2", **settings):
    """Saves a model whose tokenizer has a token for each byte, and for a space plus a lowercase letter."""
    import tokenizers
    import torch
    import transformers

    merges = [("Ġ", letter) for letter in string.ascii_lowercase]
    tokens = ["<s>", *sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
    backend = tokenizers.Tokenizer(
        tokenizers.models.BPE({token: i for i, token in enumerate(tokens)}, merges)
    )
    backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    transformers.PreTrainedTokenizerFast(tokenizer_object=backend, bos_token="<s>").save_pretrained(directory)
    config = transformers.AutoConfig.for_model(
        family, vocab_size=len(tokens), bos_token_id=0, eos_token_id=0, **{**SIZES, **settings}
    )
    torch.manual_seed(0)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(directory)
    return str(directory)


class ReferenceModel:
    def __init__(self, name):
        import torch
        import transformers

        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self.network = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)

    def compute_log_probs(self, tokens):
        """Returns a row for the start, and one after each token."""
        import torch

        with torch.inference_mode():
            inputs = torch.tensor([[self.tokenizer.bos_token_id, *tokens]])
            return self.network(inputs).logits[0].log_softmax(dim=1)

    def compute_cost(self, text):
        tokens = self.tokenizer.encode(text, add_special_tokens=False)
        return -self.compute_log_probs(tokens)[range(len(tokens)), tokens].sum().item()
