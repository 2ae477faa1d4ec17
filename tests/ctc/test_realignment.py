"""Word times of CTC decode directories whose archives other commands have rewritten."""

import numpy as np
import pytest

import kaldilat
from tests.support.ctc import LETTERS, format_arpa, make_emissions

PAUSE = " _" * 20
# The tokens, the frames and the options of each kind of model.
MODELS = {
    "letters": (LETTERS, f"{PAUSE} h e | {PAUSE} s e _ a/e s | t o _ o {PAUSE}", "--lm lm.arpa"),
    "subwords": (
        ["<blk>", "▁He", "▁se", "as", "es", ".", "▁to", "<0xC3>", "<0xA9>"],
        f"{PAUSE} ▁He {PAUSE} ▁se as/es _ . {PAUSE} ▁to <0xC3> <0xA9> ▁He _",
        "--lm lm.arpa",
    ),
    "ideographs": (["<blk>", *"我北京经"], f"{PAUSE} 我 我 北 _ 经/京 {PAUSE} 我 {PAUSE}", "--lm lm.arpa"),
    "phones": (
        ["<blk>", "HH", "IY", "S", "Z"],
        f"{PAUSE} HH IY {PAUSE} S IY _ Z/S HH IY {PAUSE}",
        "--lm lm.arpa --lexicon lexicon.txt",
    ),
}
COMMANDS = [
    "lattice-determinize-pruned --acoustic-scale=2.5 --beam=50",
    "lattice-determinize-pruned --acoustic-scale=2.5 --beam=50 --minimize",
    "lattice-push",
]
REMOVE_TOKENS = "sed -i /^--ctc-/d before/kaldilat.conf"


def decode_model(sh, model):
    tokens, frames, options = MODELS[model]
    sh.write("tokens.txt", "\n".join(tokens))
    sh.write(
        "lm.arpa",
        format_arpa(
            {"he": 2, "sees": 5, "seas": 6, "我": 2, "北京": 3}
            if model != "letters"
            else {"he": 2, "sees": 5, "seas": 6}
        ),
    )
    sh.write("lexicon.txt", "HE HH IY\nSEAS S IY Z\nSEES S IY S\n")
    np.save(sh.directory / "u", make_emissions(tokens, frames))
    sh(f"kaldilat decode tokens.txt u.npy {options} --frame-shift 0.02 --out before")


def rewrite_lattices(sh, command):
    sh(f"rm -rf after && cp -r before after && {command} ark:before/lat.1.gz 'ark:|gzip >after/lat.1.gz'")


def read_times(sh, directory):
    term = "我" if "我" in sh.read("tokens.txt") else "he"
    [(_, lattice)] = kaldilat.DecodeDir(sh.directory / directory).lattices(aligned=True)
    arcs = sorted({(arc.word, tuple(arc.alignment)) for arc in lattice.list_arcs() if arc.word})
    return sh(f"kaldilat transcribe --format ctm {directory} && kaldilat search {directory} {term}").out, arcs


@pytest.mark.parametrize("model", MODELS)
def test_times_are_restored(model, sh):
    decode_model(sh, model)
    expected = read_times(sh, "before")
    assert expected[0].startswith("u 1 0.40 ")
    for command in COMMANDS:
        rewrite_lattices(sh, command)
        assert read_times(sh, "after") == expected, command


@pytest.mark.parametrize("model", ["letters", "ideographs"])
def test_character_tokens_are_inferred_if_the_directory_lacks_them(model, sh):
    decode_model(sh, model)
    expected = read_times(sh, "before")
    sh(REMOVE_TOKENS)
    for command in COMMANDS:
        rewrite_lattices(sh, command)
        assert read_times(sh, "after") == expected, command


@pytest.mark.parametrize("model", ["subwords", "phones"])
def test_times_that_cannot_be_restored_are_an_error(model, sh):
    decode_model(sh, model)
    expected = read_times(sh, "before")
    sh(REMOVE_TOKENS)
    assert read_times(sh, "before") == expected
    for command in COMMANDS:
        rewrite_lattices(sh, command)
        assert "does not record its tokens" in sh.get_error("kaldilat transcribe --format ctm after")
        assert "does not record its tokens" in sh.get_error("kaldilat search after he")
        assert sh("kaldilat transcribe after").out == sh("kaldilat transcribe before").out


def test_lattices_without_frames_are_an_error(sh):
    decode_model(sh, "letters")
    rewrite_lattices(sh, "lattice-rmali")
    assert "do not spell its words" in sh.get_error("kaldilat transcribe --format ctm after")


@pytest.mark.parametrize("setup", ["true", REMOVE_TOKENS])
@pytest.mark.parametrize("frames", ["_ h e | b e r _", "h e | b e r _"])
def test_an_utterance_that_stops_within_a_word_keeps_its_times(frames, setup, sh):
    sh.write("tokens.txt", "\n".join(LETTERS))
    sh.write("lm.arpa", format_arpa({"he": 2, "berth": 2}))
    np.save(sh.directory / "u", make_emissions(LETTERS, frames, margin=30))
    sh("kaldilat decode tokens.txt u.npy --lm lm.arpa --unknown-cost inf --frame-shift 1 --out before")
    assert sh(f"{setup} && kaldilat transcribe --format ctm before").out.split()[3:5] == ["2.00", "he"]


def test_corrupt_token_metadata_is_an_error(sh):
    decode_model(sh, "letters")
    sh("sed -i 's/^--ctc-blank=.*/--ctc-blank=99/' before/kaldilat.conf")
    assert "kaldilat.conf" in sh.get_error("kaldilat transcribe --format ctm before")
