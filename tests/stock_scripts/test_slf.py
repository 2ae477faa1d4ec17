"""SLF against Kaldi's utils/convert_slf.pl."""

import pytest


def parse_fields(text):
    pairs = [field.split("=", 1) for field in text.split()]
    names = [name if name in "alv" else f"{name}={value}" for name, value in pairs]
    return names, [float(value) for name, value in pairs if name in "alv"]


@pytest.mark.parametrize(("script_option", "tool_option"), [("", ""), ("--word-to-node", "--words-on-nodes")])
def test_export_and_import_agree_with_the_stock_script(script_option, tool_option, sh, kaldi, kaldi_root):
    utils = kaldi_root / "egs/wsj/s5/utils"
    kaldi(
        "lattice-prune --acoustic-scale=0.07 --beam=3 'ark:gunzip -c $DEMO/lat.1.gz|' ark:- |"
        "lattice-align-words $DEMO/word_boundary.int $DEMO/final.mdl ark:- ark,t:lat.txt &&"
        f"{utils}/int2sym.pl -f 3 $DEMO/words.txt lat.txt | {utils}/convert_slf.pl {script_option} - slf"
    )
    convert = "kaldilat convert --frame-shift 0.01 --word-symbol-table $DEMO/words.txt"
    names, scores = parse_fields(sh(f"{convert} --to slf {tool_option} lat.txt -").out)
    expected_names, expected_scores = parse_fields(sh("gunzip -c slf/*.lat.gz").out)
    assert names == expected_names
    assert scores == pytest.approx(expected_scores, rel=1e-6, abs=1e-6)
    sh(f"{convert} --from slf slf back.ark")
    ctm = "lattice-1best --acoustic-scale=0.07 ark:{} ark:- | nbest-to-ctm ark:- -"
    assert kaldi(ctm.format("back.ark")).out == kaldi(ctm.format("lat.txt")).out != ""
