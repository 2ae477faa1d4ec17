"""Hugging Face CTC models with random weights: special tokens, minimum lengths and failures."""

import json

import numpy as np
import pytest

import kaldilat

SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 4}


def save_wav2vec2(directory, argmax_column=3, **config):
    import transformers

    sizes = SIZES | {"vocab_size": 4, "conv_dim": [4] * 7}
    model = transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config(**sizes, **config))
    model.lm_head.bias.data[argmax_column] = 50
    model.save_pretrained(directory)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(directory)


def save_tokenizer(directory, names=("PAD", "UNK", "|", "ch"), **special):
    import transformers

    (directory / "vocab.json").write_text(json.dumps({name: column for column, name in enumerate(names)}))
    special |= {"pad_token": "PAD", "unk_token": "UNK", "bos_token": None, "eos_token": None}
    transformers.Wav2Vec2CTCTokenizer(str(directory / "vocab.json"), **special).save_pretrained(directory)


def make_noise(sample_count):
    return np.random.default_rng(0).uniform(-0.5, 0.5, sample_count)


def test_a_checkpoint_without_a_tokenizer_is_refused(neural, tmp_path):
    save_wav2vec2(tmp_path)
    with pytest.raises(kaldilat.KaldilatError, match=r"has no tokenizer, expected vocab\.json"):
        kaldilat.Recognizer(tmp_path)


@pytest.mark.parametrize(
    ("config", "expected"),
    [({}, "ch"), ({"argmax_column": 1}, "")],
)
@pytest.mark.filterwarnings("ignore:.*no words were recognized")
def test_special_tokens_come_from_the_tokenizer(config, expected, neural, tmp_path):
    save_wav2vec2(tmp_path, **config)
    save_tokenizer(tmp_path)
    assert kaldilat.Recognizer(tmp_path).recognize(make_noise(8000), 16000).text == expected


@pytest.mark.parametrize(
    ("first_token", "argmax_column", "expected_blank"), [("|", 3, 3), ("a", 3, 3), ("a", 2, 3), ("_", 0, 0)]
)
def test_a_default_padding_id_in_the_config_does_not_silence_a_token(
    first_token, argmax_column, expected_blank, neural, tmp_path
):
    from kaldilat.loaders.ctc_network import CtcNetwork

    save_wav2vec2(tmp_path, argmax_column, pad_token_id=0)
    save_tokenizer(tmp_path, [first_token, "UNK", "ch", "PAD"])
    assert CtcNetwork(str(tmp_path), blank="").tokens.blank == expected_blank


@pytest.mark.parametrize("delimiter", ["|", "_", "SPACE"])
def test_the_word_delimiter_comes_from_the_tokenizer(delimiter, neural, tmp_path):
    from kaldilat.loaders.ctc_network import CtcNetwork

    save_wav2vec2(tmp_path)
    save_tokenizer(tmp_path, ["PAD", "UNK", delimiter, "ch"], word_delimiter_token=delimiter)
    assert CtcNetwork(str(tmp_path), blank="").tokens.delimiters == {2}


def test_a_tokenizer_without_a_delimiter_keeps_the_token_none(neural, tmp_path):
    import tokenizers
    import transformers

    save_wav2vec2(tmp_path)
    model = tokenizers.models.BPE({"<pad>": 0, "▁": 1, "a": 2, "None": 3}, [])
    tokenizer = transformers.ParakeetTokenizer(
        tokenizer_object=tokenizers.Tokenizer(model), pad_token="<pad>"
    )
    tokenizer.save_pretrained(tmp_path)
    assert kaldilat.Recognizer(tmp_path).recognize(make_noise(8000), 16000).text == "None"


@pytest.mark.parametrize(("last_kernel", "min_length"), [(2, 400), (40, 6480)])
def test_the_minimum_length_comes_from_the_model(last_kernel, min_length, neural, tmp_path):
    from kaldilat.loaders.ctc_network import CtcNetwork

    save_wav2vec2(tmp_path, conv_kernel=[10, 3, 3, 3, 3, 2, last_kernel])
    save_tokenizer(tmp_path)
    network = CtcNetwork(str(tmp_path), blank="")
    assert network.frame_shift == 0.02
    assert network.compute_logits(make_noise(min_length)).shape == (1, 4)
    with pytest.raises(kaldilat.LatticeError, match=f"needs at least {min_length / 16000:g}"):
        network.compute_logits(make_noise(min_length - 100))


def test_a_failure_of_the_network_fails_only_that_recording(neural, tmp_path, monkeypatch):
    import transformers

    from kaldilat.loaders.ctc_network import CtcNetwork

    def raise_memory_error(*_, **__):
        raise RuntimeError("not enough memory")

    save_wav2vec2(tmp_path)
    save_tokenizer(tmp_path)
    network = CtcNetwork(str(tmp_path), blank="")
    monkeypatch.setattr(transformers.Wav2Vec2ForCTC, "forward", raise_memory_error)
    with pytest.raises(kaldilat.LatticeError, match="failed on 16000 samples: not enough memory"):
        network.compute_logits(make_noise(16000))
