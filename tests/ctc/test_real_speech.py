"""wav2vec2's scores for LibriSpeech, with a language model of other books."""

import sys

import numpy as np
import pytest

import kaldilat
from egs.benchmark.ctc.word_starts import compute_start_accuracy

WAV2VEC2 = "facebook/wav2vec2-base-960h"


@pytest.fixture(scope="module")
def references(data_dir):
    return dict(line.split(maxsplit=1) for line in (data_dir / "ctc/text").read_text().splitlines())


def count_errors(references, texts):
    return kaldilat.error_rate(
        {key: references[key] for key in texts}, {key: text.lower() for key, text in texts.items()}
    ).errors


def test_noisy_speech(data_dir, references):
    data = data_dir / "ctc"
    recognizer = kaldilat.Recognizer(data / "vocab.json", lm=data_dir / "books/big.arpa.gz", frame_shift=1)
    results = {path.stem: recognizer.recognize(path) for path in sorted((data / "emissions").iterdir())}
    # pyctcdecode makes 393 errors when it is tuned, and greedy decoding 450.
    assert count_errors(references, {key: result.text for key, result in results.items()}) <= 393
    starts = {key: [(word.word, word.start) for word in result.words()] for key, result in results.items()}
    assert compute_start_accuracy(data, starts) >= 0.98


def test_clean_speech_through_the_network(data_dir, references, neural, sh):
    audio, lm = data_dir / "ctc/audio", data_dir / "books/big.arpa.gz"
    output = sh(f"kaldilat decode {WAV2VEC2} {audio} --lm {lm} --out dec", timeout=600).out
    texts = dict(line.split(maxsplit=1) for line in output.splitlines())
    assert len(texts) == 3
    # Greedy decoding makes as many.
    assert count_errors(references, texts) <= 3
    first = sh("kaldilat transcribe --format=ctm dec").out.split()
    assert first[4] == "chapter"
    assert 0.4 < float(first[2]) < 0.7


def test_a_model_in_a_local_directory(neural, tmp_path):
    import transformers

    (tmp_path / "vocab.json").write_text('{"a": 0, "/": 1, "[UNK]": 2, "[PAD]": 3}')
    special = {"unk_token": "[UNK]", "pad_token": "[PAD]", "word_delimiter_token": "/"}
    transformers.Wav2Vec2CTCTokenizer(str(tmp_path / "vocab.json"), **special).save_pretrained(tmp_path)
    transformers.Wav2Vec2FeatureExtractor(sampling_rate=8000).save_pretrained(tmp_path)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 4}
    config = transformers.Wav2Vec2Config(vocab_size=6, pad_token_id=3, conv_dim=[4] * 7, **sizes)
    transformers.Wav2Vec2Model(config).save_pretrained(tmp_path)
    with pytest.raises(kaldilat.KaldilatError, match="not fine-tuned for CTC"):
        kaldilat.Recognizer(tmp_path)
    model = transformers.Wav2Vec2ForCTC(config)
    model.lm_head.bias.data[0] = 50
    model.save_pretrained(tmp_path)
    recognizer = kaldilat.Recognizer(tmp_path)
    result = recognizer.recognize(np.random.default_rng(0).uniform(-0.5, 0.5, 16000), 16000)
    assert (recognizer.sample_rate, result.text, result.lattices[0].frame_shift) == (8000, "a", 0.04)


def test_without_the_extra_the_error_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(kaldilat.KaldilatError, match=r"pip install 'kaldilat\[neural\]'"):
        kaldilat.Recognizer(WAV2VEC2)
