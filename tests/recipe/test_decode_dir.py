"""Every tool finds a directory's archives, words, frame rate and weight the same way."""

import re

import pytest

from kaldilat.pipelines.rescore.validation import sample_costs
from kaldilat.recipe.decode_dir.context import Overrides
from kaldilat.recipe.decode_dir.directory import DecodeDir
from kaldilat.recipe.decode_dir.metadata import derive_metadata
from kaldilat.recipe.decode_dir.writer import DecodeDirWriter
from kaldilat.runtime.runner import Runner
from tests.support.lattices import format_archive
from tests.support.phones import CHAIN_MODEL

KEY = "rms1-test0005"
TOOLS = {
    "transcribe": f"kaldilat transcribe --format ctm --only {KEY} {{}}",
    "search": "kaldilat search {} seattle 'quiet car'",
    "draw": f"kaldilat draw --utterance {KEY} {{}}",
}
EVERY_TOOL = TOOLS | {
    "info": "kaldilat info --per-utterance {}",
    "convert": f"kaldilat convert --to slf --align --utterance {KEY} {{}} -",
}
parametrize_tools = pytest.mark.parametrize("tool", TOOLS.values(), ids=TOOLS)
DECODER = (
    "nnet3-latgen-faster {} --word-symbol-table=exp/tri/graph/words.txt exp/tri/final.mdl "
    "exp/tri/graph/HCLG.fst 'scp:data/test/split2/1/feats.scp' \"ark:|{}gzip -c >exp/tri/decode/lat.1.gz\"\n"
)
# Numbers the words from "seattle" on anew, as a lang directory with one more word does.
ONE_MORE_WORD = """(
cd exp/tri/graph && first=$(awk '$1 == "seattle" { print $2 }' words.txt)
awk -v n=$first '$2 == n { print "sea", n } $2 >= n { $2++ } 1' words.txt >new && mv new words.txt
awk -v n=$first '$1 >= n { $1++; $2++ } 1' phones/align_lexicon.int >new && mv new phones/align_lexicon.int
)"""
TIMED_SLF = (
    "N=3 L=2\nI=0 t=0\nI=1 t=0.30\nI=2 t=0.90\nJ=0 S=0 E=1 W=quiet a=-10 l=-2\nJ=1 S=1 E=2 W=car a=-10 l=-2\n"
)


@pytest.fixture
def exp(sh):
    """The demo set as a recipe leaves it, in two jobs."""
    sh(
        "mkdir -p exp/tri/{decode/log,graph/phones} && cd exp/tri && cp $DEMO/final.mdl . && "
        "cp $DEMO/words.txt graph && cp $DEMO/{word_boundary,align_lexicon}.int graph/phones && "
        "lattice-prune --acoustic-scale=0.1 --beam=4 ark:$DEMO/lat.1.gz ark,t:- | "
        "awk -v RS= -v ORS='\\n\\n' '{ print | \"gzip >decode/lat.\" (1 + (NR > 10)) \".gz\" }'"
    )
    sh.write("exp/tri/decode/log/decode.1.log", DECODER.format("", ""))
    return sh


@pytest.mark.parametrize("tool", EVERY_TOOL.values(), ids=EVERY_TOOL)
def test_a_pattern_reads_every_job_in_order_and_writes_none(tool, exp):
    exp("cd exp/tri/decode && mv lat.2.gz lat.10.gz && mv lat.1.gz lat.2.gz && cp -r . ../../../before")
    expected = exp(tool.format("exp/tri/decode")).out
    assert KEY in expected
    assert exp(tool.format("exp/tri/decode/lat.*.gz")).out == expected
    assert exp(tool.format("'exp/tri/decode/lat.*.gz'")).out == expected
    exp("diff -r before exp/tri/decode")


def test_job_2_comes_before_job_10(exp):
    expected = exp("kaldilat transcribe exp/tri/decode").out
    exp("cd exp/tri/decode && mv lat.2.gz lat.10.gz && mv lat.1.gz lat.2.gz")
    assert exp("kaldilat transcribe exp/tri/decode").out == expected
    assert exp("kaldilat transcribe exp/tri/decode/lat.*.gz out && cat out").out == expected


def test_search_reads_every_archive_after_a_word_table(exp):
    expected = exp(TOOLS["search"].format("exp/tri/decode")).out
    assert exp(TOOLS["search"].format("exp/tri/graph/words.txt exp/tri/decode/lat.*.gz")).out == expected


@pytest.mark.parametrize(
    "tool",
    ["transcribe exp/tri/decode", "draw --format dot exp/tri/decode", "convert --to slf exp/tri/decode"],
)
def test_no_archive_model_or_table_is_replaced(tool, exp):
    exp("cp $DEMO/{final.mdl,phones.txt,feats.ark,G.fst,big.arpa.gz} . && cp $DEMO/lat.1.gz packed")
    exp("gunzip <exp/tri/decode/lat.1.gz >text.lat && : >lat.3.gz && cp $DEMO/words.txt table")
    exp("echo 2 >num_jobs")
    before = exp("cksum $(find . -type f)").out
    for name in exp("ls -p | grep -v /").out.split():
        assert re.search("is not replaced|both an input", exp.get_error(f"kaldilat {tool} {name}")), name
    assert exp("cksum $(find . -type f)").out == before


@parametrize_tools
def test_a_copied_directory_takes_the_graph_that_came_with_it(tool, exp):
    expected = exp(tool.format("exp/tri/decode")).out
    exp(f"cp -r exp exp_old && cp -r exp/tri exp/tri_old && {ONE_MORE_WORD} && rm -r exp/tri/graph/phones")
    assert exp(tool.format("exp_old/tri/decode")).out == expected
    assert exp("cd exp/tri_old/decode && " + tool.format(".")).out == expected


@pytest.mark.parametrize(
    "tool", ["transcribe exp/tri/decode", "search exp/tri/decode to", "score $DEMO exp/tri/decode"]
)
@pytest.mark.parametrize("evidence", ["lexicon", "log"])
def test_a_rebuilt_word_table_is_refused(evidence, tool, exp):
    if evidence == "log":
        exp("cd exp/tri/decode && kaldilat transcribe . hyp && sed 's/$/ /' hyp >>log/decode.1.log")
        exp("rm exp/tri/final.mdl")
        exp("kaldilat transcribe exp/tri/decode")
    assert re.search(
        f"does not fit the lattices.*{evidence}", exp.get_error(f"{ONE_MORE_WORD}; kaldilat {tool}")
    )


def test_a_table_that_is_wrong_only_for_a_late_word_is_refused(exp):
    exp("lattice-1best --acoustic-scale=0.1 'ark:gunzip -c exp/tri/decode/lat.*.gz|' ark,t:best")
    paths = exp.read("best").split("\n\n")[:-1]
    paths.sort(
        key=lambda path: max(int(line.split()[2]) for line in path.splitlines() if line.count("\t") == 3)
    )
    max_id = max(int(line.split()[2]) for line in paths[-1].splitlines() if line.count("\t") == 3)
    exp.write("exp/tri/decode/best.ark", "\n\n".join([*paths, ""]))
    exp(f"sed -i '/^{max_id} /s/ [0-9]* [0-9]*$/ 6 6/' exp/tri/graph/phones/align_lexicon.int")
    assert f"word {max_id} was not" in exp.get_error("kaldilat transcribe exp/tri/decode/best.ark out")
    assert not (exp.directory / "out").exists()


def test_a_table_that_the_user_names_is_used_with_a_warning(exp):
    process = exp(f"{ONE_MORE_WORD}; kaldilat transcribe --lang exp/tri/graph exp/tri/decode")
    assert len(process.out.splitlines()) == 20
    assert ["does not fit" in line for line in process.get_messages("WARNING")] == [True]


def test_of_several_graphs_the_one_that_fits_is_taken(exp):
    expected = exp("kaldilat transcribe exp/tri/decode").out
    exp(f"rm -r exp/tri/decode/log && cp -r exp/tri/graph exp/tri/graph_old && {ONE_MORE_WORD}")
    assert exp("kaldilat transcribe exp/tri/decode").out == expected


@parametrize_tools
@pytest.mark.parametrize(
    ("setup", "options"),
    [
        ("echo 3 >exp/tri/frame_subsampling_factor", "--frame-shift 0.03"),
        (DECODER.format("--frame-subsampling-factor=3", ""), "--frame-shift 0.03"),
        ("mkdir -p data/test && echo 0.015 >data/test/frame_shift", "--frame-shift 0.015"),
        (DECODER.format("--acoustic-scale=1.0", ""), "--lmwt 1"),
        (
            DECODER.format("--acoustic-scale=0.5", "lattice-scale --acoustic-scale=10.0 ark:- ark:- | "),
            "--lmwt 20",
        ),
        (
            "mkdir exp/tri/decode/scoring_kaldi; echo a/wer_16_1.0 >$_/best_wer",
            "--lmwt 16 --word-ins-penalty 1",
        ),
        ("cd exp/tri/decode; echo '%WER 9.00 [' >wer_9; echo '%WER 8.00 [' >wer_17", "--lmwt 17"),
    ],
    ids=["factor", "logged factor", "features", "chain", "post-decode", "scored", "other scorer"],
)
def test_the_frame_rate_and_weight_come_from_the_directory(setup, options, tool, exp):
    baseline, expected = (exp(tool.format(f"{flags} exp/tri/decode")).out for flags in ("", options))
    if setup.startswith("nnet3"):
        exp.write("exp/tri/decode/log/decode.1.log", setup)
    else:
        exp(setup)
    assert exp(tool.format("exp/tri/decode")).out == expected != baseline


def test_search_takes_the_frame_rate_of_a_named_model(exp):
    expected = exp(TOOLS["search"].format("--frame-shift 0.03 exp/tri/decode")).out
    exp("echo 3 >exp/tri/frame_subsampling_factor && cp exp/tri/graph/words.txt .")
    named = "--model exp/tri/final.mdl --word-boundary $DEMO/word_boundary.int words.txt"
    assert exp(TOOLS["search"].format(f"{named} 'ark:gunzip -c exp/tri/decode/lat.*.gz|'")).out == expected


def test_without_a_model_no_frame_rate_is_assumed(exp):
    process = exp("rm exp/tri/final.mdl && " + TOOLS["draw"].format("exp/tri/decode"))
    assert "times in frames" in process.out
    assert not re.search(r'label="\d+\.', process.out)
    for tool in ("search", "transcribe"):
        assert "--model" in exp.get_error(TOOLS[tool].format("exp/tri/decode"))
        assert "--frame-shift" in exp.get_error(TOOLS[tool].format("--aligned exp/tri/decode"))


@pytest.mark.parametrize(
    "nearby", ["true", "cp $DEMO/{final.mdl,*.int} . && echo 3 >frame_subsampling_factor"]
)
def test_lattices_from_slf_keep_their_times(nearby, sh):
    sh.write("timed.slf", TIMED_SLF)
    sh(f"{nearby} && cp $DEMO/words.txt .")
    convert = "kaldilat convert --from=slf --word-symbol-table=words.txt timed.slf"
    expected = "timed 1 0.00 0.30 quiet 1.00\ntimed 1 0.30 0.60 car 1.00\n"
    assert sh(f"{convert} lat.1.gz && kaldilat transcribe --format=ctm .").out == expected
    assert sh(f"{convert} - | kaldilat transcribe --format=ctm -").out == expected
    assert sh("kaldilat search . car").out.endswith("timed\t0.30\t0.90\t1.0000\tcar\n")


def test_word_aligned_lattices_need_no_model(exp):
    align = "lattice-align-{} exp/tri/final.mdl 'ark:gunzip -c exp/tri/decode/lat.*.gz|' ark:bare/{}"
    exp("mkdir bare && cp $DEMO/words.txt bare && " + align.format("words $DEMO/word_boundary.int", "words"))
    exp(align.format("phones", "phones"))
    search = TOOLS["search"]
    assert exp(search.format("--frame-shift 0.01 bare/words")).out == exp(search.format("exp/tri/decode")).out
    assert "--model" in exp.get_error(search.format("--frame-shift 0.01 bare/phones"))


def test_directories_that_disagree_are_not_mixed(sh):
    for name, word in (("a", "yes"), ("b", "no")):
        sh.write(f"{name}.txt", format_archive(**{name: "0 1 1 0,0,; 1"}))
        sh(f"mkdir decode_{name} && cd $_ && gzip <../{name}.txt >lat.1.gz && echo '{word} 1' >words.txt")
    assert "several different word tables" in sh.get_error("kaldilat transcribe decode_*")
    assert sh("cp decode_{a,b}/words.txt && kaldilat transcribe decode_*").out == "a yes\nb yes\n"


def test_segments_locate_hits_in_recordings(exp):
    exp("awk '{ print $1, \"talk\", 100, 110 }' $DEMO/text >segments")
    assert "talk\t103.06\t103.65\t" in exp("kaldilat search --segments segments exp/tri/decode seattle").out


@pytest.mark.parametrize("setup", ["true", "cp ../graph/words.txt . && : >kaldilat.conf"])
def test_score_takes_no_decode_directory_for_the_lang_directory(setup, exp):
    exp(f"cp -r exp/tri/decode exp/tri/decode_2 && cd exp/tri/decode && {setup}")
    assert "at a time" in exp.get_error("kaldilat score $DEMO/text exp/tri/decode*")


@pytest.mark.parametrize("tool", ["transcribe exp/tri/decode", "search exp/tri/decode to"])
@pytest.mark.parametrize("job", [1, 2])
def test_a_job_that_wrote_no_lattices_is_named(job, tool, exp):
    (warning,) = exp(f"gzip </dev/null >exp/tri/decode/lat.{job}.gz && kaldilat {tool}").get_messages(
        "WARNING"
    )
    assert f"lat.{job}.gz' holds no lattices" in warning


def test_no_recording_is_replaced_but_a_picture_is(exp):
    exp("cp $DEMO/audio/rms0-test0001.flac talk.flac")
    assert "is a recording" in exp.get_error("kaldilat transcribe exp/tri/decode talk.flac")
    exp("cmp talk.flac $DEMO/audio/rms0-test0001.flac")
    exp.write("old.png", b"\x89PNG\r\n\x1a\n\0\0")
    assert exp("kaldilat draw --format dot exp/tri/decode old.png && cat old.png").out.startswith("digraph")


def test_an_empty_weight_is_looked_up(exp):
    expected = exp("kaldilat transcribe exp/tri/decode").out
    assert exp("kaldilat transcribe --lmwt= --word-ins-penalty '' exp/tri/decode").out == expected


def test_chain_lattices_that_do_not_show_their_weight_need_lmwt(sh):
    sh.write("final.mdl", CHAIN_MODEL)
    sh.write("lats", format_archive(u="0 1 1 0,5,2; 0 1 2 2,0,2; 1"))
    sh("gzip <lats >lat.1.gz && printf 'yes 1\\nno 2\\n' >words.txt")
    assert "give --lmwt=1, or --lmwt=10" in sh.get_error("kaldilat transcribe .")
    assert sh("kaldilat transcribe --lmwt 1 .").out == "u no\n"
    sh("mkdir log && echo 'nnet3-latgen-faster --acoustic-scale=1.0' >log/decode.1.log")
    assert sh("kaldilat transcribe .").out == "u no\n"


def test_a_single_path_needs_no_weight(sh):
    sh.write("final.mdl", CHAIN_MODEL)
    sh.write("lats", format_archive(u="0 1 1 0,5,2; 1"))
    assert sh("gzip <lats >lat.1.gz && echo 'yes 1' >words.txt && kaldilat transcribe .").out == "u yes\n"


@pytest.mark.parametrize("has_model", [True, False])
@pytest.mark.parametrize("lmwt", [1, 10])
def test_the_weight_of_chain_lattices_is_estimated_from_their_pruning(lmwt, has_model, sh):
    if has_model:
        sh.write("final.mdl", CHAIN_MODEL)
    sh(
        "cp $DEMO/{words.txt,text} . && "
        "lattice-prune --acoustic-scale=0.0714 --beam=4 ark:$DEMO/lat.1.gz ark:- |"
        f"lattice-scale --acoustic-scale={0.0714 * lmwt} ark:- 'ark:|gzip >lat.1.gz'"
    )
    expected = sh("kaldilat transcribe --lmwt 14 $DEMO").out
    assert sh("kaldilat transcribe .").out == expected
    assert sh("kaldilat transcribe - <lat.1.gz").out == expected
    grid = [line.split()[0] for line in sh("kaldilat score text .").out.splitlines()[2:]]
    assert str(lmwt) in grid


@pytest.mark.parametrize("has_chain_model", [True, False])
def test_pruning_at_the_default_scale_does_not_change_the_weight(has_chain_model, sh):
    if has_chain_model:
        sh.write("final.mdl", CHAIN_MODEL)
    sh("cp $DEMO/words.txt . && lattice-prune --beam=10 ark:$DEMO/lat.1.gz 'ark:|gzip >lat.1.gz'")
    assert sh("kaldilat transcribe .").out == sh("kaldilat transcribe --lmwt 10 .").out


# As utils/mkgraph_lookahead.sh does, this renumbers the table and the lattices, but not the lexicon.
RENUMBER_WORDS = """(
cd exp/tri && count=$(wc -l <graph/words.txt)
awk 'NR == FNR { word[$2] = $1; next } { $1 = word[$1]; $2 = word[$2]; print }' \\
  graph/words.txt graph/phones/align_lexicon.int >graph/phones/align_lexicon.txt
awk -v n=$count '$2 { $2 = n - $2 } 1' graph/words.txt >new && mv new graph/words.txt
for archive in decode/lat.*.gz; do
  gunzip <$archive | awk -v n=$count 'NF == 4 && $3 { $3 = n - $3 } 1' | gzip >new && mv new $archive
done
)"""


@pytest.mark.parametrize(
    "change",
    [
        "true",
        "rm phones/align_lexicon.txt",
        "sort -k2n -o words.txt words.txt",
    ],
)
@pytest.mark.parametrize("boundaries", ["true", "rm exp/tri/graph/phones/word_boundary.int"])
def test_a_renumbered_table_fits_despite_its_stale_lexicon(change, boundaries, exp):
    command = "kaldilat transcribe --format ctm exp/tri/decode"
    expected = exp(f"{boundaries} && {command}").out
    assert exp(f"{RENUMBER_WORDS} && (cd exp/tri/graph && {change}) && {command}").out == expected


@pytest.mark.parametrize("change", ["rm phones/align_lexicon.txt", "sort -k2n -o words.txt words.txt"])
@pytest.mark.parametrize("options", ["", "--lang exp/tri/graph"])
def test_a_stale_lexicon_aligns_for_transcription_and_rescoring(change, options, exp):
    def count_unaligned_pairs():
        overrides = Overrides(words=options and str(exp.directory / "exp/tri/graph"))
        sample = sample_costs(DecodeDir([str(exp.directory / "exp/tri/decode")], overrides, Runner()), 0.1)
        assert sample.is_aligned
        return sample.num_unaligned_pairs

    command = f"kaldilat transcribe --format ctm {options} exp/tri/decode"
    expected = exp(f"rm exp/tri/graph/phones/word_boundary.int && {command}").out, count_unaligned_pairs()
    exp(f"{RENUMBER_WORDS} && cd exp/tri/graph && {change}")
    assert (exp(command).out, count_unaligned_pairs()) == expected


def test_a_written_directory_keeps_the_id_map_of_a_sorted_table(exp):
    command = "kaldilat transcribe --format ctm"
    expected = exp(f"rm exp/tri/graph/phones/word_boundary.int && {command} exp/tri/decode").out
    exp(f"{RENUMBER_WORDS} && cd exp/tri/graph && sort -k2n -o words.txt words.txt")
    source = DecodeDir([str(exp.directory / "exp/tri/decode")], Overrides(), Runner())
    with DecodeDirWriter(str(exp.directory / "out"), sources=[]) as writer:
        for key, lattice in source.read_lattices():
            writer.write(key, lattice)
        writer.finish(derive_metadata(source, source.weights.decoded))
    assert exp(f"rm -r exp && {command} out").out == expected


def test_a_renumbered_table_is_refused_for_lattices_with_the_old_ids(exp):
    exp(f"cp -r exp/tri/decode old && {RENUMBER_WORDS} && cp old/lat.*.gz exp/tri/decode")
    assert "does not fit the lattices" in exp.get_error("kaldilat transcribe exp/tri/decode")


@pytest.mark.parametrize(
    ("content", "command"),
    [
        (TIMED_SLF, "convert --from slf --word-symbol-table $DEMO/words.txt first text"),
        ("# a remark\nVERSION=1.0\n" + TIMED_SLF, "transcribe $DEMO second"),
        ("0 1 36 -0.5\n1 2 -1 0\n2\n", "convert --from k2 first second"),
        ("# a remark\n\\data\\\nngram 1=1\n", "transcribe $DEMO second"),
        ("key some words\n", "convert --to slf $DEMO text"),
        ("key some words\n", "transcribe --format ctm $DEMO text"),
    ],
)
def test_other_tools_files_and_references_are_not_replaced(content, command, sh):
    output = command.split()[-1]
    sh.write("first", content)
    sh.write(output, content)
    assert "is not replaced" in sh.get_error(f"kaldilat {command}")
    assert sh.read(output) == content


@pytest.mark.parametrize("command", ["convert --to slf", "convert --to k2", "transcribe"])
def test_a_tool_replaces_its_own_kind_of_file(command, exp):
    only = "--only" if command == "transcribe" else "--utterance"
    output = "text" if command == "transcribe" else "out"
    first, second = (
        exp(f"kaldilat {command} {only} {KEY} exp/tri/decode {output} && cat {output}").out for _ in "12"
    )
    assert first == second != ""
