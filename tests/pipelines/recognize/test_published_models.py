"""The published nnet3 models, in each layout that such a model comes in."""

import re

import numpy as np
import pytest
import soundfile

import kaldilat

VOSK_WER = 38.30


@pytest.fixture
def breton(sh, data_dir, monkeypatch):
    """`$VOSK` is the model as it is published, in Vosk's first layout, and `$CLIP` some speech."""
    monkeypatch.chdir(sh.directory)
    sh.env["VOSK"] = str(data_dir / "breton" / "vosk")
    sh.env["CLIP"] = str(min((data_dir / "breton" / "audio").iterdir()))
    return sh


@pytest.fixture
def chain_recipe(breton):
    """As a chain recipe leaves it, with another model's extractor nearby."""
    breton("""
        mkdir -p conf exp/chain/tdnn/graph/phones exp/nnet3/extractor exp/nnet3_other/extractor
        cp $VOSK/mfcc.conf conf/mfcc_hires.conf; echo --use-energy=false >conf/mfcc.conf
        ln -s $VOSK/ivector/* exp/nnet3/extractor; rm exp/nnet3/extractor/splice.conf
        echo other | tee exp/nnet3_other/extractor/final.ie{,.id}
        echo own | tee exp/{nnet3/extractor,chain/tdnn}/final.ie.id
        cd exp/chain/tdnn; ln -s $VOSK/final.mdl .; echo 3 >frame_subsampling_factor
        echo '--norm-means=false --norm-vars=false' >cmvn_opts
        ln -s $VOSK/{HCLG.fst,words.txt} graph; ln -s $VOSK/word_boundary.int graph/phones
    """)
    return breton


def assert_decodes_as_published(sh, model):
    sh("kaldilat decode $VOSK $CLIP --out expected")
    sh(f"kaldilat decode {model} $CLIP --beam 13 --lattice-beam 6 --out actual")
    assert sh("gunzip -c actual/lat.1.gz").stdout == sh("gunzip -c expected/lat.1.gz").stdout
    assert sh.read("actual/frame_shift") == "0.03\n"


def test_vosks_second_layout(breton):
    breton("""
        mkdir -p model/{am,conf,graph/phones}; cd model; ln -s $VOSK/ivector .; ln -s $VOSK/final.mdl am
        ln -s $VOSK/mfcc.conf conf; ln -s $VOSK/{HCLG.fst,words.txt} graph
        printf -- '--acoustic-scale=1.0\\n--frame-subsampling-factor=3\\n--beam=10\\n' >conf/model.conf
    """)
    assert_decodes_as_published(breton, "model")


def test_a_chain_recipe(chain_recipe):
    assert_decodes_as_published(chain_recipe, "exp/chain/tdnn/graph")


def test_a_moved_directory_from_prepare_online_decoding(kaldi_root, chain_recipe):
    chain_recipe(f"""
        ln -s {kaldi_root}/egs/wsj/s5/{{steps,utils}} .; PATH=$PWD/utils:$PATH
        mkdir -p lang/phones; echo 1 >lang/phones/silence.csl; : >exp/chain/tdnn/tree
        echo 'a 1' | tee {{lang,exp/chain/tdnn}}/phones.txt; cp $VOSK/ivector/online_cmvn.conf conf
        steps/online/nnet3/prepare_online_decoding.sh --mfcc-config conf/mfcc_hires.conf \\
            lang exp/nnet3/extractor exp/chain/tdnn exp/online && mv exp/online moved && rm -r conf exp/nnet3
    """)
    assert "--graph" in chain_recipe.get_error("kaldilat decode moved $CLIP")
    assert_decodes_as_published(chain_recipe, "moved --graph exp/chain/tdnn/graph")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("rm exp/chain/tdnn/frame_subsampling_factor", "is a chain model, .* `frame_subsampling_factor`"),
        ("rm exp/chain/tdnn/final.ie.id", "several extractors are candidates .* `ivector_extractor`"),
        ("rm -r exp/nnet3", "its extractor was not found; .* `ivector_extractor`"),
        ("rm exp/nnet3/extractor/final.dubm", "has no final.dubm;"),
        (
            "echo --left-context=1 >x; mv x exp/nnet3/extractor/splice_opts",
            "are incompatible: the LDA matrix",
        ),
    ],
)
def test_missing_recipe_files_are_reported(chain_recipe, change, cause):
    chain_recipe(change)
    with pytest.raises(kaldilat.KaldilatError, match=cause):
        kaldilat.Recognizer("exp/chain/tdnn/graph")


def test_a_small_vosk_model(breton, data_dir):
    output = breton(f"kaldilat decode {data_dir}/korean/vosk $CLIP --out decode").out
    assert re.fullmatch(r"\S+( [가-힣]+)+\n", output)
    assert breton("kaldilat transcribe decode").out == output
    assert breton("kaldilat transcribe --format=ctm decode").get_messages("WARNING") == []


def test_breton_is_recognized_as_well_as_by_vosk_and_also_as_one_file(breton, data_dir):
    recognizer = kaldilat.Recognizer(breton.env["VOSK"])
    references = dict(line.split(maxsplit=1) for line in (data_dir / "breton/data/test/text").open())
    clips = [data_dir / "breton" / "audio" / f"{key}.flac" for key in references]

    def compute_wer(references, texts):
        breton.write("ref", "".join(f"{key} {' '.join(text.split())}\n" for key, text in references.items()))
        breton.write("hyp", "".join(f"{key} {text.lower()}\n" for key, text in texts.items()))
        return float(breton("compute-wer ark:ref ark:hyp").out.split()[1])

    clip_wer = compute_wer(references, recognizer.decode(clips))
    joined = recognizer.recognize(np.concatenate([soundfile.read(clip)[0] for clip in clips]), 16000)
    assert clip_wer <= VOSK_WER
    assert compute_wer({"all": " ".join(references.values())}, {"all": joined.text}) < clip_wer + 2
