"""Small files that imitate what other tools write, through the commands and the library."""

import re

import pytest

import kaldilat
from tests.support.keys import SPECIAL_KEYS
from tests.support.shell import DEMO, ROOT

CASES = ROOT / "tests/cases"
WORDS = "--word-symbol-table=$DEMO/words.txt"


def convert_to_ctm(sh, name):
    sh(f"kaldilat convert --from=slf {WORDS} {CASES}/{name} out.ark")
    lines = sh(f"kaldilat transcribe --format=ctm {WORDS} out.ark").out.splitlines()
    return [" ".join([fields[0], *fields[2:6]]) for fields in map(str.split, lines)]


def test_word_times_need_no_model(sh):
    assert convert_to_ctm(sh, "timed.slf") == ["timed 0.00 0.30 quiet 1.00", "timed 0.30 0.60 car 1.00"]


def test_sphinx4s_times_are_word_starts_and_its_utterance_name_is_a_placeholder(sh):
    assert convert_to_ctm(sh, "sphinx4.slf") == ["sphinx4 0.30 0.60 quiet 1.00", "sphinx4 0.90 0.70 car 1.00"]


def test_pocketsphinxs_posteriors_are_kept(sh):
    assert convert_to_ctm(sh, "pocketsphinx.slf") == [
        "pocketsphinx 0.20 0.30 to 0.97",
        "pocketsphinx 0.50 0.70 boston 1.00",
    ]
    lattice = kaldilat.Lattice.from_slf((CASES / "pocketsphinx.slf").read_text(), symbols=DEMO / "words.txt")
    assert lattice.best_path(acoustic_scale=1).text == "to boston"


def test_repeated_and_quoted_names_become_distinct_keys(sh):
    body = (CASES / "timed.slf").read_text()
    sh("mkdir in")
    for name, utterances in {"a": ["None"], "b c": ["None"], "d": ['"utt 1"', '"utt 1"']}.items():
        sh.write(f"in/{name}.slf", "".join(f"UTTERANCE={utterance}\n{body}" for utterance in utterances))
    out = sh(f"kaldilat convert --from=slf {WORDS} in ark:- | lattice-best-path ark:- ark,t:-").out
    assert [line.split()[0] for line in out.splitlines()] == ["a", "b_c", "utt_1", "utt_1_2"]


def test_icefalls_printout_gives_its_words(sh):
    convert = f"kaldilat convert --from=k2 --acceptor=false {CASES}/icefall.txt ark:-"
    assert sh(f"{convert} | lattice-best-path ark:- ark,t:-").out.split() == ["icefall", "36", "34"]


def test_the_library_picks_one_fsa_of_a_vector():
    text = "k2.FsaVec: \nFsaVec[0]: FsaVec[1]: 0 1 7 0\n1 2 -1 0\n2\n"
    assert list(kaldilat.Lattice.from_k2(text, index=1).best_path().words) == [7]
    with pytest.raises(kaldilat.FormatError, match="contains 2 lattices, expected 1"):
        kaldilat.Lattice.from_k2(text)


def test_text_lattices_may_hold_words(sh):
    process = sh(f"kaldilat convert --to=slf {WORDS} {CASES}/words.lat -")
    assert "W=boston\tv=0\ta=-30\tl=-2.5" in process.out
    assert "t=" not in process.out
    assert "give --frame-shift" in process.get_messages("WARNING")[0]
    assert "t=0.09" in sh(f"kaldilat convert --to=slf --frame-shift=0.03 {WORDS} {CASES}/words.lat -").out
    assert "word, expected its id" in sh.get_error(f"lattice-copy ark:{CASES}/words.lat ark:-")


def test_numerals_are_words_where_the_other_labels_are(sh):
    sh.write("words.txt", "<eps> 0\n7 1\n1,000 2\n")
    sh.write("in.txt", "a\n0 1 5 7 1,2\n1 2 6 1,000\n2\n\nb\n0 1 7 1,2,3\n1\n\n")
    out = sh("kaldilat convert --to=slf --word-symbol-table=words.txt in.txt -").out
    assert re.findall(r"W=(\d\S*)", out) == ["7", "1,000", "7"]


@pytest.mark.parametrize("filename", ["lat.1.gz", "final.mdl", "words.txt"])
def test_convert_replaces_no_other_kind_of_file(filename, sh):
    sh(f"cp $DEMO/{filename} .")
    assert "is not replaced" in sh.get_error(f"kaldilat convert --to=slf $DEMO {filename}")
    if filename != "lat.1.gz":
        assert "is not replaced" in sh.get_error(
            f"kaldilat convert --from=slf {WORDS} {CASES}/timed.slf {filename}"
        )
    sh(f"cmp $DEMO/{filename} {filename}")


def test_nbest_keys_must_end_in_a_rank(sh):
    assert "spk-one does not end in a rank" in sh.get_error(
        f"nbest-to-lattice ark:{CASES}/no-ranks.lat ark:-"
    )


def test_backoffs_of_the_highest_order_change_nothing(sh):
    compile = "arpa-to-const-arpa --bos-symbol=1 --eos-symbol=2"
    sh(f"{compile} {CASES}/top-order-backoff.arpa with")
    sh(f"sed 's/ 0.0000//' {CASES}/top-order-backoff.arpa | {compile} - without && cmp with without")


def test_an_arpa_file_with_words_compiles_as_its_ids_do(sh):
    sh.write("words.txt", "<eps> 0\n<s> 1\n</s> 2\n<UNK> 3\nword 4\n")
    ids = f"{CASES}/top-order-backoff.arpa"
    sh(f"sed 's, 1 , <s> ,; s, 2 , </s> ,; s, 3 , <UNK> ,; s, 4 , word ,' {ids} | gzip >words.arpa.gz")
    sh("arpa-to-const-arpa --word-symbol-table=words.txt words.arpa.gz G.carpa")
    sh(f"arpa-to-const-arpa --bos-symbol=1 --eos-symbol=2 --unk-symbol=3 {ids} - | cmp - G.carpa")


@pytest.mark.parametrize("format", ["slf", "k2"])
def test_every_key_gets_a_regular_file_and_is_read_back(format, sh):
    archive = "".join(f"{key}\n0 1 5 1,2,3\n1\n\n" for key in SPECIAL_KEYS)
    sh.write("in.txt", archive.encode(errors="surrogateescape"))
    for _ in range(2):
        sh(f"kaldilat convert --to={format} in.txt out/")
    assert [path.is_file() for path in (sh.directory / "out").iterdir()] == [True] * len(SPECIAL_KEYS)
    lines = sh(f"kaldilat convert --from={format} out ark:- | lattice-best-path ark:- ark,t:-").out
    # A k2 file has no key, so a truncated file name cannot be restored.
    expected = {key for key in SPECIAL_KEYS if format == "slf" or len(key) < 100}
    assert {line.split()[0] for line in lines.splitlines()} >= expected


@pytest.mark.parametrize("key", ["|touch", "a:123", "caf\udce9"])
def test_draw_takes_any_key(key, sh):
    sh.write("in.txt", f"{key}\n0 1 5 1,2,3\n1\n\n".encode(errors="surrogateescape"))
    assert sh(f"kaldilat draw '--utterance={key}' in.txt out.dot && cat out.dot").out.startswith("digraph")


@pytest.mark.parametrize(
    "arguments", ["--to=slf in.txt out/", "--to=slf in.txt out/all.slf", "--from=slf slf out/lat.ark"]
)
def test_a_failed_conversion_changes_no_earlier_result(arguments, sh):
    checksums = "find out -type f | sort | xargs cksum"
    sh.write("in.txt", "a\n0 1 5 1,2,3\n1\n\nb\n0 1 6 1,2,3\n1\n\n")
    sh(f"mkdir out && kaldilat convert --to=slf in.txt slf/ && kaldilat convert {arguments}")
    expected = sh(checksums).out
    sh.write("in.txt", "a\n0 1 7 1,2,3\n1\n\nb\n0 1 6 corrupt\n")
    sh.get_error(f"echo corrupt >slf/b.lat && kaldilat convert {arguments}")
    assert sh(checksums).out == expected
