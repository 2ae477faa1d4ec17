"""The right old model is accepted when the graph costs also hold other terms, and a wrong one is not."""

import random
import re
import struct

import pytest

import kaldilat
from kaldilat.formats.fst import encode_fst
from kaldilat.formats.transition_model import read_transition_model
from kaldilat.tables.inputs import read_file
from tests.support.lattices import parse_fst
from tests.support.rescoring import (
    BIG_LM,
    COMPILE_LM,
    RESCORE,
    UNIFORM_FST,
    have_equal_costs,
    perturb_grammar,
    remove_digests,
)
from tests.support.shell import DEMO

WRITE = "'ark:|gzip >dir/lat.1.gz'"
UNEXPLAINED = "cannot explain"


@pytest.fixture
def sh(sh):
    sh(f"mkdir dir && cp $DEMO/{{lat.1.gz,words.txt,G.fst,final.mdl,word_boundary.int}} dir && {COMPILE_LM}")
    sh.write("uniform.fst", UNIFORM_FST)
    return sh


def write_cheap_backoff_grammar(sh, name):
    """Writes the demo's G.fst with costlier bigrams, so that backing off is often cheaper than they are."""
    rng = random.Random(0)
    rows = [line.split() for line in kaldilat.Fst(DEMO / "G.fst").to_text().splitlines()]
    backoff_sources = {fields[0] for fields in rows if len(fields) > 3 and fields[3] == "0"}
    for fields in rows:
        if len(fields) == 5 and fields[0] in backoff_sources and fields[3] != "0":
            fields[4] = str(float(fields[4]) + rng.uniform(0, 6))
    sh.write(name, encode_fst(parse_fst("\n".join(map(" ".join, rows)))))


@pytest.fixture
def inexact(sh):
    """`dir` holds G.carpa, and the remainder of subtracting `dir/G.fst` with exact backoff."""
    write_cheap_backoff_grammar(sh, "dir/G.fst")
    sh(
        "lattice-lmrescore --lm-scale=-1 ark:$DEMO/lat.1.gz $DEMO/G.fst ark:- |"
        "lattice-lmrescore ark:- dir/G.fst ark:- |"
        f"lattice-lmrescore-pruned --acoustic-scale=0.07 --add-const-arpa dir/G.fst G.carpa ark:- {WRITE}"
    )
    return sh


def test_the_remainder_of_pruned_rescoring_is_explained_by_a_nearby_grammar(inexact):
    sh = inexact
    command = f"{RESCORE} dir --lm $DEMO/G.fst --out out --old-lm"
    assert not sh(f"{command} G.carpa").get_messages("WARNING")
    for wrong_model in ("dir/G.fst", "uniform.fst", "$DEMO/G.fst"):
        assert "do not match" in sh.get_error(f"{command} {wrong_model}")
    assert "--check-old-lm=false" in sh.get_error(f"rm dir/G.fst && {command} G.carpa")


def test_the_model_that_a_vosk_directory_rescores_with_can_be_named_by_that_directory(inexact):
    sh = inexact
    sh("mkdir -p vosk/{graph,rescore} && cp G.carpa dir/G.fst vosk/rescore")
    assert "of vosk/rescore/G.carpa." in sh(f"{RESCORE} dir --lm {BIG_LM} --old-lm vosk --out out").err


def test_the_check_can_be_reduced_to_a_warning_for_a_named_model(sh):
    assert "requires --old-lm" in sh.get_error(f"{RESCORE} dir --lm {BIG_LM} --check-old-lm=false --out out")
    directory = kaldilat.DecodeDir(sh.directory / "dir")
    grammar = sh.directory / "uniform.fst"
    with pytest.warns(kaldilat.KaldilatWarning) as warnings:
        directory.rescore(grammar, sh.directory / "out", old_lm=grammar, check_old_lm=False)
    assert UNEXPLAINED in str(warnings[0].message)
    assert have_equal_costs(sh, "out", "dir")


@pytest.mark.parametrize("has_digests", [True, False])
def test_a_model_that_kaldilat_added_is_accepted_until_it_or_the_lattices_change(inexact, has_digests):
    sh = inexact
    sh(f"cp {BIG_LM} lm.arpa.gz && {RESCORE} dir --old-lm G.carpa --lm lm.arpa.gz --out big && rm dir/G.fst")
    if not has_digests:
        remove_digests(sh, "big")
    command = f"{RESCORE} big --lm $DEMO/G.fst --out out"
    assert UNEXPLAINED in sh(command).err
    assert "do not match" in sh.get_error(f"{command} --old-lm uniform.fst")
    if has_digests:
        sh("cp $DEMO/lat.1.gz big")
    else:
        sh("cp -p $DEMO/G.fst older && mv older lm.arpa.gz")
    assert "do not match" in sh.get_error(command)


def write_retrained_model(sh, name):
    """Writes the demo's transition model with other transition probabilities."""
    model, rng = read_file(str(DEMO / "final.mdl"), read_transition_model), random.Random(0)
    content = (DEMO / "final.mdl").read_bytes()
    start = re.search(rb"<LogProbs> FV \x04....", content, re.DOTALL).end()
    count = model.num_transition_ids + 1
    log_probs = struct.pack(f"<{count}f", *(-rng.uniform(0.05, 3) for _ in range(count)))
    sh.write(name, content[:start] + log_probs + content[start + len(log_probs) :])


def test_transition_costs_come_from_the_model_of_the_graph(sh):
    sh(
        "mkdir -p tri/graph nnet/decode && cp dir/final.mdl tri && cp dir/lat.1.gz nnet/decode && "
        "cp $DEMO/HCLG.fst dir/{G.fst,words.txt,word_boundary.int} tri/graph"
    )
    write_retrained_model(sh, "nnet/final.mdl")
    command = f"{RESCORE} nnet/decode --lang tri/graph --lm {BIG_LM} --out out"
    sh(command)
    assert "do not match" in sh.get_error(f"rm tri/final.mdl && {command}")


def test_lattices_without_alignments_still_reject_a_wrong_model(sh):
    sh(f"lattice-rmali ark:$DEMO/lat.1.gz {WRITE} && {RESCORE} dir --lm {BIG_LM} --out out")
    perturb_grammar(sh, "other.fst", fraction=0.5)
    assert "do not match" in sh.get_error(f"{RESCORE} dir --lm {BIG_LM} --old-lm other.fst --out out")


def test_a_large_vocabulary_model_is_tested_without_an_acoustic_model(sh, data_dir):
    books = data_dir / "books"
    sh(f"mkdir books && ln -s {books}/{{lat.1.gz,words.txt}} books")
    message = sh.get_error(f"{RESCORE} books --lm {books}/G.fst --old-lm {books}/G_big.carpa --out out")
    assert "do not match" in message and "final.mdl with --model" in message
