"""Hugging Face models against an uncached forward pass, and the command."""

import random
import sys

import pytest

import kaldilat
from tests.support.lattices import format_archive
from tests.support.shell import DEMO
from tests.support.transformers import ReferenceModel, save_tiny_model

COMMAND = "lattice-lmrescore-transformer --acoustic-scale=0.07"
MODELS = "$DEMO/G.fst $DEMO/words.txt"


@pytest.fixture(scope="module")
def tiny_model(neural, tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="module")
def old_lm():
    return kaldilat.LanguageModel(DEMO / "G.fst", symbols=DEMO / "words.txt")


def assert_predictions_match(model, reference, steps, truncate_prefix=lambda prefix: prefix):
    rng, prefixes = random.Random(0), [()]
    for _ in range(steps):
        candidates = [rng.sample(range(1, 200), 3) for _ in prefixes]
        for prefix, row, scores in zip(
            prefixes, candidates, model.predict(prefixes, candidates), strict=True
        ):
            assert scores == pytest.approx(
                reference.compute_log_probs(truncate_prefix(prefix))[-1, row].tolist(), abs=1e-3
            )
        prefixes = [(*rng.choice(prefixes), rng.randint(1, 3)) for _ in range(5)]


@pytest.mark.parametrize(
    ("family", "settings", "is_cached"),
    [
        ("gpt2", {}, True),
        ("llama", {"num_key_value_heads": 1, "intermediate_size": 16}, True),
        ("gpt_neox", {"intermediate_size": 16}, True),
        ("opt", {"ffn_dim": 16, "word_embed_proj_dim": 16}, True),
        ("bloom", {}, False),
        ("mamba", {}, False),
    ],
)
@pytest.mark.filterwarnings("ignore:rescoring will be slow")
def test_each_architecture_matches_an_uncached_pass(neural, tmp_path, family, settings, is_cached):
    directory = save_tiny_model(tmp_path, family, **settings)
    model = kaldilat.Transformer(directory)
    assert model.is_cached == is_cached
    assert_predictions_match(model, ReferenceModel(directory), steps=6)


def test_a_long_text_slides_the_window_and_evicts_cached_tokens(neural, tmp_path):
    directory = save_tiny_model(tmp_path, max_position_embeddings=8)

    def truncate_prefix(prefix):
        while len(prefix) > 7:
            prefix = prefix[4:]
        return prefix

    model = kaldilat.Transformer(directory, max_tokens=64)
    assert_predictions_match(model, ReferenceModel(directory), steps=40, truncate_prefix=truncate_prefix)


def test_one_call_may_hold_more_tokens_than_the_cache(tiny_model):
    model, reference = kaldilat.Transformer(tiny_model, max_tokens=64), ReferenceModel(tiny_model)
    prefixes = [(first, 5, 6, 7, 8) for first in range(1, 50)]
    expected = [reference.compute_log_probs(prefix)[-1, 9].item() for prefix in prefixes]
    assert [score for (score,) in model.predict(prefixes, [[9]] * 49)] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("name", ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_path_costs_of_a_published_model_match_an_uncached_pass(neural, data_dir, name):
    old_lm = kaldilat.LanguageModel(data_dir / "books/G_big.carpa", symbols=data_dir / "books/words.txt")
    texts = ["The man and I went home.", "The men and I want some.", "He abashed an aback zulus."]
    first, *others = (kaldilat.Lattice.linear(text[:-1].lower(), symbols=old_lm.symbols) for text in texts)
    for other in others:
        first = first.union(other)
    model, reference = kaldilat.Transformer(name), ReferenceModel(name)
    entries = [("u", first.rescore(old_lm))]
    ((_, rescored),) = kaldilat.rescore_neural(entries, model, old_lm=old_lm, weight=1, beam=100)
    assert model.is_cached
    actual = {path.text: path.graph_cost for path in rescored.n_best(3)}
    assert actual == pytest.approx(
        {text[:-1].lower(): reference.compute_cost(text) for text in texts}, abs=2e-3
    )


def test_the_command_gives_exact_best_paths_that_other_commands_can_use(sh, tiny_model, old_lm):
    sh('lattice-copy --include=<(head -3 $DEMO/text) "ark:gunzip -c $DEMO/lat.1.gz |" ark:in.ark')
    sh(f"{COMMAND} --lm-scale=0.1 --num-threads=2 {MODELS} {tiny_model} ark:in.ark ark:out.ark")
    sh(
        "lattice-align-words $DEMO/word_boundary.int $DEMO/final.mdl ark:out.ark ark:- |"
        "lattice-to-ctm-conf --acoustic-scale=0.07 ark:- out.ctm"
    )
    assert len({line.split()[0] for line in sh.read("out.ctm").splitlines()}) == 3
    before = dict(kaldilat.read_lattices(sh.directory / "in.ark", symbols=old_lm.symbols))
    expected = kaldilat.rescore_neural(
        before.items(), kaldilat.Transformer(tiny_model), old_lm=old_lm, weight=0.1, acoustic_scale=0.07
    )
    actual = kaldilat.read_lattices(sh.directory / "out.ark", symbols=old_lm.symbols)
    for pair in zip(actual, expected, strict=True):
        actual_path, expected_path = (lattice.best_path(acoustic_scale=0.07) for _, lattice in pair)
        assert (actual_path.alignment, actual_path.cost) == (
            expected_path.alignment,
            pytest.approx(expected_path.cost, abs=1e-2),
        )


def test_the_command_skips_an_empty_lattice_and_names_a_cyclic_one(sh, tiny_model):
    sh.write("in.txt", format_archive(empty="", good="0 1 5 0,0,; 1", loop="0 1 5 0,0,; 1 0 5 0,0,; 1"))
    result = sh(f"{COMMAND} {MODELS} {tiny_model} ark:in.txt ark,t:-", status=255)
    assert result.out.startswith("good ")
    assert "empty: the lattice has no complete path" in result.get_messages("WARNING")[0]
    (error,) = result.get_messages("ERROR")
    assert "'in.txt', utterance loop: " in error
    assert "cycl" in error


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("missing.fst $DEMO/words.txt model ark:$DEMO/lat.1.gz", "missing.fst"),
        ("$DEMO/text $DEMO/words.txt model ark:$DEMO/lat.1.gz", "text"),
        ("<(head -c 999 $DEMO/G.fst) $DEMO/words.txt model ark:$DEMO/lat.1.gz", "/dev/fd"),
        ("$DEMO/G.fst $DEMO/text model ark:$DEMO/lat.1.gz", "text"),
        (f"{MODELS} model ark:missing.ark", "missing.ark"),
        (f"--max-hypotheses=0 {MODELS} model ark:$DEMO/lat.1.gz", "max-hypotheses"),
    ],
)
def test_a_bad_file_is_named_before_the_model_loads(sh, arguments, expected):
    assert expected in sh.get_error(f"{COMMAND} {arguments} ark:out.ark")
    assert not (sh.directory / "out.ark").exists()


def get_load_error(name, **options):
    with pytest.raises(kaldilat.KaldilatError) as caught:
        kaldilat.Transformer(name, **options)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_a_missing_extra_gives_a_one_line_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert "pip install 'kaldilat[neural]'" in get_load_error("openai-community/gpt2")


def test_a_wrong_name_or_device_gives_a_one_line_error(tiny_model, tmp_path):
    assert "there is no such directory" in get_load_error(tmp_path / "no/such/model")
    assert "cannot be loaded as a causal language model" in get_load_error(tmp_path)
    assert "cannot use the device 'abacus'" in get_load_error(tiny_model, device="abacus")


@pytest.mark.parametrize(("family", "kind"), [("bert", "a masked"), ("t5", "an encoder-decoder")])
def test_a_non_causal_model_gives_a_one_line_error(neural, tmp_path, family, kind):
    import transformers

    transformers.AutoConfig.for_model(family).save_pretrained(tmp_path)
    assert f"is {kind} model" in get_load_error(tmp_path)


def test_corrupt_weights_give_a_one_line_error(neural, tmp_path):
    save_tiny_model(tmp_path)
    config = tmp_path / "config.json"
    config.write_text(config.read_text().replace('"n_layer": 2', '"n_layer": 3'))
    assert "it has no weights for" in get_load_error(tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"cut")
    assert "cannot be loaded" in get_load_error(tmp_path)


def test_code_that_comes_with_a_model_is_not_run(neural, tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}')
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    assert "custom code" in get_load_error(tmp_path)
    assert not (tmp_path / "ran").exists()


GEMMA = {"num_key_value_heads": 1, "intermediate_size": 16, "head_dim": 8, "pad_token_id": 0}


def test_an_added_token_needs_no_embedding(neural, tmp_path):
    import transformers

    directory = save_tiny_model(tmp_path, "gemma3_text", **GEMMA)
    tokenizer = transformers.AutoTokenizer.from_pretrained(directory)
    tokenizer.add_tokens(["<image_soft_token>"], special_tokens=True)
    tokenizer.save_pretrained(directory)
    model = kaldilat.Transformer(directory)
    assert model.is_cached and max(model.tokenize("<image_soft_token>", True)) < len(tokenizer) - 1
    assert_predictions_match(model, ReferenceModel(directory), steps=4)


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("gemma3_text", {**GEMMA, "use_bidirectional_attention": True}),
        ("gemma3_text", {**GEMMA, "use_bidirectional_attention": True, "initializer_range": 0.002}),
        ("xlnet", {"d_head": 8, "d_inner": 16}),
        ("bert", {"intermediate_size": 16}),
        ("xlm", {}),
    ],
)
def test_a_network_that_attends_to_later_tokens_is_refused(neural, tmp_path, family, settings):
    assert "depend on later tokens" in get_load_error(save_tiny_model(tmp_path, family, **settings))


@pytest.mark.filterwarnings("ignore:rescoring will be slow")
@pytest.mark.parametrize(("family", "settings"), [("xlm", {"causal": True}), ("bert", {"is_decoder": True})])
def test_a_causal_network_of_a_masked_family_is_accepted(neural, tmp_path, family, settings):
    directory = save_tiny_model(tmp_path, family, **settings)
    assert_predictions_match(kaldilat.Transformer(directory), ReferenceModel(directory), steps=3)


@pytest.mark.parametrize(("template", "bos_token", "start"), [("! # $A", "<s>", [1, 3]), ("$A", None, [0])])
def test_start_tokens_come_from_the_tokenizer_or_else_the_config(
    neural, tmp_path, template, bos_token, start
):
    import tokenizers
    import torch
    import transformers

    reference = ReferenceModel(save_tiny_model(tmp_path))
    backend = reference.tokenizer.backend_tokenizer
    backend.post_processor = tokenizers.processors.TemplateProcessing(
        template, special_tokens=[("!", 1), ("#", 3)]
    )
    transformers.PreTrainedTokenizerFast(tokenizer_object=backend, bos_token=bos_token).save_pretrained(
        tmp_path
    )
    expected = reference.network(torch.tensor([[*start, 7]])).logits[0, -1].log_softmax(dim=0)[8].item()
    assert kaldilat.Transformer(tmp_path).predict([(7,)], [[8]]) == [[pytest.approx(expected, abs=1e-3)]]
