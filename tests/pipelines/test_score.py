import gzip

import pytest

from kaldilat.pipelines.score.letter_case import check_letter_case
from kaldilat.pipelines.score.texts import split_characters
from kaldilat.runtime.reporter import WarningCollector

# In u1 the acoustics prefer `b` by 25 and the graph prefers `c` by 2, so `c` wins from weight 13 on.
U1 = "u1\n0 1 1 0,0,\n1 2 2 2,0,\n1 2 3 0,25,\n2\n\n"
# In u2 the second word saves 0.75, which a penalty of 1 outweighs.
U2 = "u2\n0 1 1 0,0,\n1 2 4 0,0,\n1 0.75,0,\n2\n\n"
SCORE = "kaldilat score data lang decode"


def write_archive(sh, job, text):
    sh.write(f"decode/lat.{job}.gz", gzip.compress(text.encode()))


@pytest.fixture(autouse=True)
def create_directories(sh):
    sh("mkdir data lang decode local")
    sh.write("lang/words.txt", "<eps> 0\na 1\nb 2\nc 3\ndéjà 4\n")
    sh.write("data/text", "u1 a c\nu2 a\n")
    sh.write("data/utt2spk", "u1 ann\nu2 bo\n")
    write_archive(sh, 1, U1)
    write_archive(sh, 2, U2)


def test_grid_marks_the_first_of_the_best_cells(sh):
    assert sh(f"{SCORE} --min_lmwt 12 --max-lmwt 14 --cmd 'queue.pl --mem 2G'").out == (
        "%WER by language model weight and word insertion penalty\n"
        "lmwt     0.0      0.5      1.0\n"
        "  12   66.67    66.67    33.33\n"
        "  13   33.33    33.33     0.00*\n"
        "  14   33.33    33.33     0.00\n"
        "%WER 0.00 [ 0 / 3, 0 ins, 0 del, 0 sub ] decode/wer_13_1.0\n"
    )
    assert sh.read("decode/scoring_kaldi/penalty_0.5/12.txt") == "u1 a b \nu2 a déjà \n"
    assert sh.read("decode/scoring_kaldi/best_wer").endswith(" decode/wer_13_1.0\n")


@pytest.mark.parametrize(("option", "advice"), [("--max-lmwt 13", "higher"), ("--min-lmwt 13", "lower")])
def test_a_best_weight_on_the_edge_is_pointed_out(option, advice, sh):
    assert f"13, is on the grid's edge; try a {advice}" in sh(f"{SCORE} {option}").out


def test_details(sh):
    sh(f"{SCORE} --max-lmwt 7 --word-ins-penalty 0 --cer true")
    assert sh.read("decode/scoring_kaldi/wer_details/per_utt") == (
        "u1 ref  a  c\nu1 hyp  a  b\nu1 op   C  S\nu1 #csid 1 1 0 0\n"
        "u2 ref  a   ***\nu2 hyp  a  déjà\nu2 op   C    I \nu2 #csid 1 0 1 0\n"
    )
    assert sh.read("decode/scoring_kaldi/wer_details/ops") == (
        "correct          a       a    2\ninsertion      ***    déjà    1\nsubstitution     c       b    1\n"
    )
    total = sh.read("decode/scoring_kaldi/wer_details/per_spk").splitlines()[-1]
    assert " ".join(total.split()) == "SUM sys 2 3 66.67 33.33 33.33 0.00 66.67 100.00"
    assert sh.read("decode/scoring_kaldi/best_cer").startswith("%WER 166.67 [ 5 / 3, 4 ins, 0 del, 1 sub ]")


def test_markers_are_not_split_into_characters():
    assert split_characters("key 你好 <unk> [ah] !SIL a<b\n".encode()).decode() == (
        "key 你 好 <unk> [ah] !SIL a < b\n"
    )


def test_later_stages_use_the_files_of_earlier_ones(sh):
    sh(f"{SCORE} --stats false && test ! -e decode/scoring_kaldi/wer_details")
    write_archive(sh, 1, "corrupt")
    assert "decode/wer_13_1.0" in sh(f"{SCORE} --stage 1").out
    assert "decode/cer_13_1.0" in sh(f"{SCORE} --stage 2 --cer true").out
    assert "weights and penalties of the first run" in sh.get_error(f"{SCORE} --stage 1 --max-lmwt 18")


def test_each_side_prefers_its_own_filter(sh):
    sh("echo 'sed s/c/x/' >local/wer_output_filter && echo 'sed s/b/x/' >local/wer_hyp_filter")
    assert "0 sub ] decode/wer_7_1.0" in sh(f"chmod +x local/* && {SCORE}").out
    sh("echo 'exit 3' >local/wer_ref_filter && chmod +x local/*")
    assert sh.get_error(SCORE) == "the filter 'local/wer_ref_filter' failed with status 3"


def test_older_results_are_moved_aside(sh):
    for content in ("first", "second"):
        sh.write("decode/wer_10", content)
        assert "Moved wer_10 into 'decode/old_results" in sh(SCORE).get_messages("WARNING")[0]
    assert sh("test ! -e decode/wer_10 && cat decode/old_results{,1}/wer_10").out == "firstsecond"


def test_fractional_weights_are_scored_and_then_used(sh):
    write_archive(sh, 1, "u1\n0 1 1 0,0,\n1 2 2 2,0,\n1 2 3 0,1.5,\n2\n\n")
    table = sh(f"{SCORE} --min-lmwt 0.5 --max-lmwt 1.5 --word-ins-penalty 1").out.splitlines()
    assert [row.split()[0] for row in table[2:-1]] == [f"{tenths / 10:g}" for tenths in range(5, 16)]
    assert table[-1].endswith("0 sub ] decode/wer_0.8_1")
    assert "weight 0.8, as scored best" in sh("kaldilat transcribe --lang lang decode").err
    assert "decode/wer_1.25_1" in sh(f"{SCORE} --min-lmwt 0.5 --max-lmwt 2 --lmwt-step 0.75").out


@pytest.mark.parametrize("references", ["data/text", "data", "reference.txt", ""])
def test_the_short_form_finds_the_words(references, sh):
    expected = sh(SCORE).out
    sh("rm -r decode/{wer_*,scoring_kaldi} && mv lang graph && tee reference.txt <data/text >decode/text")
    process = sh(f"kaldilat score {references} decode")
    assert (process.out, process.get_messages("WARNING")) == (expected, [])


def test_the_short_form_centres_the_grid_on_the_decoders_weight(sh):
    sh("mkdir decode/log && echo 'nnet3-latgen-faster --acoustic-scale=1.0' >decode/log/decode.1.log")
    rows = sh("kaldilat score --lang lang data decode").out.splitlines()[2:13]
    assert [row.split()[0] for row in rows[::5]] == ["0.4", "1.4", "2.4"]
    assert "decode/wer_13_1.0" in sh(SCORE).out


def test_hypotheses_keep_the_stock_order_of_jobs(sh):
    write_archive(sh, 10, U2.replace("u2", "u3"))
    assert sh(f"{SCORE} >/dev/null && cut -c2 decode/scoring_kaldi/penalty_0.0/7.txt").out == "1\n3\n2\n"


def test_text_from_windows_scores_the_same(sh):
    clean = sh(f"{SCORE} --cer true && cat decode/scoring_kaldi/?er_details/*").out
    sh.write("data/text", "\ufeffu1\ta c\r\n\r\nu2 a")
    sh.write("data/utt2spk", "\ufeffu1\tann\r\n\r\nu2 bo")
    assert sh(f"{SCORE} --cer true && cat decode/scoring_kaldi/?er_details/*").out == clean


def test_a_space_that_does_not_separate_words_is_named(sh):
    sh.write("data/text", "u1 a c\nu2 a\u00a0b\n")
    assert "Line 2 of the reference holds the space '\\xa0'" in sh(SCORE).get_messages("WARNING")[0]


def test_missing_hypotheses_are_announced(sh):
    process = sh(f"echo 2 >decode/num_jobs && rm decode/lat.2.gz && {SCORE}")
    assert "[PARTIAL] decode/wer_13_0.0" in process.out
    assert process.get_messages("WARNING") == [
        "'decode' holds 1 lattice archives, but its num_jobs says 2.",
        "1 of 2 utterances have no hypothesis, and are not scored.",
    ]


@pytest.mark.parametrize(
    ("setup", "message"),
    [
        ("truncate -s -9 decode/lat.2.gz", "'decode/lat.2.gz'"),
        (": >decode/lat.2.gz", "'decode/lat.2.gz' is empty"),
        ("cp decode/lat.1.gz decode/lat.3.gz", "u1 is in 'decode/lat.1.gz' and again in 'decode/lat.3.gz'"),
        ("rm data/text", "'data/text'"),
        ("rm lang/words.txt", "'lang/words.txt'"),
        ("cp $DEMO/final.mdl data/text", "'data/text'"),
        ("iconv -t UTF-16 data/text >wide && mv wide data/text", "UTF-16"),
        ("echo u1 >data/utt2spk", "'data/utt2spk'"),
        ("echo a >lang/words.txt", "'lang/words.txt': line 1"),
        (": >data/text", "shares no utterance"),
        ("printf 'u1\\nu2\\n' >data/text", "has no words"),
        ("gzip <$DEMO/feats.ark >decode/lat.2.gz", "not a lattice"),
        ("printf 'u2\\n0 1 1 nan,0,\\n1\\n\\n' | gzip >decode/lat.2.gz", "'decode/lat.2.gz', utterance u2"),
        ("echo u1 | gzip | tee decode/lat.1.gz >decode/lat.2.gz", "'decode/lat.1.gz'"),
        ("touch decode/scoring_kaldi", "decode/scoring_kaldi"),
        ("mkdir -p decode/scoring_kaldi/penalty_1.0 && ln -s /dev/full $_/9.txt", "No space"),
        ("rm decode/*", "'decode' holds no lat.*.gz"),
        ("sed -i '$d' lang/words.txt", "'decode/lat.2.gz', utterance u2: 'lang/words.txt': the symbol table"),
        ("echo u1 a >>data/text", "'data/text' holds the key u1 twice"),
        ("echo other a >data/text", "shares no utterance"),
        (
            "printf 'u2\\n0 1 1 0,0,\\n1 0 1 0,0,\\n1\\n\\n' | gzip >decode/lat.2.gz",
            "'decode/lat.2.gz', utterance u2: the lattice has a cycle",
        ),
    ],
)
def test_bad_input_gives_an_error_and_no_result(setup, message, sh):
    assert message in sh.get_error(f"{setup}; {SCORE}")
    assert not list(sh.directory.glob("decode/wer_*"))


@pytest.mark.parametrize(
    "option",
    [
        "--min-lmwt 0",
        "--min-lmwt 18",
        "--word-ins-penalty 0,nan",
        "--word-ins-penalty ../x",
        "--lmwt-step 0.001",
        "--lmwt 0",
        "--lmwt 9 --max-lmwt 12",
    ],
)
def test_bad_grids_are_refused(option, sh):
    assert option.split()[0] in sh.get_error(f"{SCORE} {option}")


def test_lmwt_scores_one_weight(sh):
    assert sh(f"{SCORE} --lmwt 12.6").out.splitlines()[2:] == [
        "12.6   33.33    33.33     0.00*",
        "%WER 0.00 [ 0 / 3, 0 ins, 0 del, 0 sub ] decode/wer_12.6_1.0",
    ]


@pytest.mark.parametrize("references", ["<(cat data/text)", "'cat data/text |'", "-", "/dev/stdin", "fifo"])
def test_references_are_read_from_a_pipe(references, sh):
    expected = sh("kaldilat score --lang lang --cer true data decode").out
    setup = "mkfifo fifo; cat data/text >fifo &" if references == "fifo" else ""
    command = f"{setup} kaldilat score --lang lang --cer true {references} decode"
    assert sh(command, stdin=sh.read("data/text")).out == expected


def test_errors_in_piped_references_name_the_pipe(sh):
    assert (
        sh.get_error("kaldilat score - lang decode", "u1 a\nu1 b\n")
        == "standard input holds the key u1 twice"
    )
    assert "cat data/text; exit 3" in sh.get_error("kaldilat score 'cat data/text; exit 3 |' lang decode")


def test_references_in_another_letter_case_are_refused_unless_a_filter_converts_them(sh):
    sh.write("data/text", "u1 A C\nu2 A DÉJÀ\n")
    message = sh.get_error(SCORE)
    assert "letter case of 3 recognized words" in message
    assert "utterance u1 has 'A' in the references and 'a' in the lattices" in message
    assert sh("ls decode").out == "lat.1.gz\nlat.2.gz\n"
    assert "%WER 25.00" in sh(f"echo 'tr AC ac' >local/wer_ref_filter && chmod +x local/* && {SCORE}").out


def test_a_few_words_in_another_letter_case_give_a_warning(sh):
    sh.write("data/text", "u1 a c\nu2 a Déjà\n")
    (warning,) = sh(SCORE).get_messages("WARNING")
    assert "utterance u2 has 'Déjà' in the references and 'déjà' in the lattices" in warning


def test_one_latin_word_in_another_case_does_not_stop_scoring_of_an_uncased_script():
    with WarningCollector() as warnings:
        check_letter_case("u1 你 好 OK\n".encode(), "u1 你 好 ok\n".encode())
    assert len(warnings) == 1 and "'OK' in the references and 'ok'" in warnings[0]


@pytest.mark.parametrize(
    "setup",
    ["echo other a >data/text", "echo 'sed s/a/x/ | grep déjà' >local/wer_hyp_filter && chmod +x local/*"],
)
def test_a_failed_run_changes_no_earlier_result(setup, sh):
    checksums = "find decode -type f | sort | xargs cksum"
    expected = sh(f"{SCORE} >/dev/null && {checksums}").out
    sh.get_error(f"{setup} && {SCORE}")
    assert sh(checksums).out == expected
