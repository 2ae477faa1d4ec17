import gzip
import multiprocessing
import os
import pathlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import pytest

import kaldilat
from kaldilat import LatticeTable, LatticeWriter, read_lattices, write_lattices

LATTICES = {f"utt{word}": kaldilat.Lattice([(0, 1, word, 0.5, 2, [word])], [1]) for word in range(1, 31)}
LATTICE = LATTICES["utt1"]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_lattices("lat.ark", LATTICES)


@pytest.mark.parametrize(
    ("destination", "source"),
    [
        ("out.ark", "out.ark"),
        (pathlib.Path("it's out.gz"), pathlib.Path("it's out.gz")),
        ("out.gz", "gunzip -c out.gz |"),
        ("ark,t:out.txt", "ark:cat out.txt |"),
        ("ark,scp:out.ark,out.scp", "out.scp"),
        ("ark:| gzip -c >out.gz", "ark:out.gz"),
        ("| gzip -c >out.gz", "out.gz"),
        (pathlib.Path("-"), pathlib.Path("-")),
        (pathlib.Path("|touch ran"), pathlib.Path("|touch ran")),
        (pathlib.Path("ark:x"), pathlib.Path("ark:x")),
    ],
)
def test_round_trip_sequentially_and_by_key(destination, source):
    assert write_lattices(destination, LATTICES) == 30
    assert list(read_lattices(source)) == list(LATTICES.items())
    with LatticeTable(source) as table:
        assert (table["utt9"], table["utt1"], table.get("other")) == (LATTICES["utt9"], LATTICE, None)
        assert table["utt9"].key == "utt9" and "utt2" in table
        with pytest.raises(KeyError, match="has no utterance other"):
            table["other"]


def test_a_gz_path_is_gzipped_even_if_empty():
    write_lattices("out.gz", LATTICES)
    assert gzip.decompress(pathlib.Path("out.gz").read_bytes()) == pathlib.Path("lat.ark").read_bytes()
    write_lattices("out.gz", [])
    assert gzip.decompress(pathlib.Path("out.gz").read_bytes()) == b""


def test_a_path_object_never_runs_a_command():
    with pytest.raises(ValueError, match="extended filename syntax"):
        read_lattices(pathlib.Path("touch ran |"))
    assert not os.path.exists("ran")


def test_a_pattern_reads_jobs_in_numeric_order():
    os.mkdir("[x]")
    for job in (10, 2, 1):
        write_lattices(f"[x]/lat.{job}.gz", {f"job{job}": LATTICE})
    assert [key for key, _ in read_lattices("[x]/lat.*.gz")] == ["job1", "job2", "job10"]
    assert LatticeTable("[x]/lat.*.gz")["job10"] == LATTICE


@pytest.mark.parametrize("open_table", [read_lattices, LatticeTable])
@pytest.mark.parametrize(
    ("source", "message"), [("no.ark", "No such"), ("no.*", "no file matches"), (".", "directory")]
)
def test_a_missing_source_fails_on_open(open_table, source, message):
    with pytest.raises(kaldilat.KaldilatError, match=message):
        open_table(source)


def test_an_input_is_never_overwritten():
    with pytest.raises(kaldilat.KaldilatError, match="both an input and an output"):
        write_lattices("lat.ark", read_lattices("lat.ark"))
    with (
        pytest.raises(kaldilat.KaldilatError, match="both an input and an output"),
        LatticeWriter("lat.ark") as out,
    ):
        for key, lattice in read_lattices("ark:cat lat.ark |"):
            out.write(key, lattice)
    assert dict(read_lattices("lat.ark")) == LATTICES


def test_an_exhausted_reader_releases_its_file():
    reader = read_lattices("lat.ark")
    assert write_lattices("lat.ark", list(reader)[:2]) == 2
    assert list(reader) == []


def yield_then_interrupt():
    yield from LATTICES.items()
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    "destination", ["lat.ark", "new.ark", "new.gz", "ark,scp:lat.ark,new.scp", "ark:| gzip -c >new.gz"]
)
def test_write_lattices_is_atomic(destination):
    write_lattices("lat.ark", {"old": LATTICE})
    with pytest.raises(KeyboardInterrupt):
        write_lattices(destination, yield_then_interrupt())
    assert os.listdir() == ["lat.ark"]
    assert dict(read_lattices("lat.ark")) == {"old": LATTICE}


def test_a_failed_write_does_not_send_eof_to_the_command():
    with pytest.raises(KeyboardInterrupt):
        write_lattices("| cat >/dev/null && touch finished", yield_then_interrupt())
    assert not os.path.exists("finished")


def test_a_replaced_file_keeps_its_permissions_and_its_links():
    os.chmod("lat.ark", 0o640)
    os.symlink("lat.ark", "link.ark")
    write_lattices("link.ark", {"new": LATTICE})
    assert os.path.islink("link.ark") and os.stat("lat.ark").st_mode & 0o777 == 0o640
    assert dict(read_lattices("lat.ark")) == {"new": LATTICE}


def test_a_failed_writer_keeps_its_entries_but_omits_the_gzip_trailer():
    with pytest.raises(kaldilat.KaldilatError, match="cannot be a key"), LatticeWriter("out.gz") as writer:
        writer.write("good", LATTICE)
        writer.write("not good", LATTICE)
    with pytest.raises(kaldilat.FormatError, match="truncated"):
        dict(read_lattices("out.gz"))
    with pytest.warns(kaldilat.KaldilatWarning):
        assert dict(read_lattices("ark,p:out.gz")) == {"good": LATTICE}


@pytest.mark.parametrize(
    "source", ["lat.ark", "lat.scp", "lat.gz", "ark,s,cs:cat lat.ark |", "ark,o:lat.ark", "part.*.ark"]
)
def test_a_table_is_a_mapping(source):
    lattices = dict(sorted(LATTICES.items()))
    write_lattices("ark,scp:lat.ark,lat.scp", lattices)
    write_lattices("lat.gz", lattices)
    write_lattices("part.1.ark", list(lattices.items())[:20])
    write_lattices("part.2.ark", list(lattices.items())[15:])
    with LatticeTable(source) as table:
        assert isinstance(table, Mapping) and table and len(table) == 30
        assert list(table) == list(table.keys()) == list(lattices)
        assert "utt1" in table and table == lattices
        assert table.get("zero", LATTICE) is LATTICE
    with LatticeTable(source) as table:
        assert list(table.items()) == list(lattices.items())
    write_lattices("none.ark", {})
    assert not LatticeTable("none.ark")


@pytest.mark.parametrize("destination", ["/dev/full", "ark:| cat >/dev/null; false", "no/out.gz", "full.gz"])
def test_failed_writing_is_an_error(destination):
    os.symlink("/dev/full", "full.gz")
    with pytest.raises(kaldilat.KaldilatError):
        write_lattices(destination, LATTICES)


def test_use_after_close_raises():
    reader, table, writer = read_lattices("lat.ark"), LatticeTable("lat.ark"), LatticeWriter("out.ark")
    operations = [
        (reader, lambda: next(reader)),
        (table, lambda: table.get("x")),
        (writer, lambda: writer.write("x", LATTICE)),
    ]
    for handle, operation in operations:
        operation()
        handle.close()
        handle.close()
        assert repr(handle).endswith(".ark', closed>")
        for call in (operation, handle.__enter__):
            with pytest.raises(ValueError, match="is closed"):
                call()


def test_truncation_raises_instead_of_ending_the_table():
    os.truncate("lat.ark", os.path.getsize("lat.ark") - 5)
    reader, table = read_lattices("lat.ark"), LatticeTable("lat.ark")
    for operation in (lambda: list(reader), lambda: table.get("utt30")):
        with pytest.raises(kaldilat.FormatError, match=r"'lat\.ark', utterance utt30: .*truncated"):
            operation()
        with pytest.raises(ValueError, match="is closed"):
            operation()


@pytest.mark.parametrize("open_table", [read_lattices, LatticeTable])
def test_a_garbage_collected_table_terminates_its_command(open_table):
    table = open_table("echo $$ >pid; while cat lat.ark; do :; done |")
    assert next(table) if open_table is read_lattices else table["utt1"]
    del table
    with pytest.raises(ProcessLookupError):
        os.kill(int(pathlib.Path("pid").read_text()), 0)


def test_a_garbage_collected_writer_flushes_its_entries():
    LatticeWriter("out.gz").write("utt", LATTICE)
    assert dict(read_lattices("out.gz")) == {"utt": LATTICE}


def test_threads_share_tables():
    with LatticeTable("lat.ark") as table, LatticeWriter("out.ark") as out, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda key: out.write(key, table[key]), [*LATTICES][::-1] * 20))
    actual = list(read_lattices("out.ark"))
    assert len(actual) == 600 and all(LATTICES[key] == lattice for key, lattice in actual)


def test_keys_and_words_are_bytes_in_any_encoding():
    pathlib.Path("text").write_bytes(b"\xef\xbb\xbfcaf\xe9\tth\xe9 \xe4\xb8\xad\r\n\r\nsilent")
    (key, words), silent = kaldilat.read_transcripts("text")
    assert (words, silent) == (["th\udce9", "中"], ("silent", []))
    write_lattices("out.ark", {key: LATTICE})
    assert pathlib.Path("out.ark").read_bytes().startswith(b"caf\xe9 ")


def test_a_forked_worker_must_open_its_own_tables():
    handles = [LatticeTable("lat.ark"), read_lattices("sleep 0.3; cat lat.ark |")]

    def run_worker():
        with pytest.raises(ValueError, match="opened by another process"):
            handles[0].get("utt1")
        handles[1].close()
        handles.clear()
        assert LatticeTable("lat.ark")["utt1"] == LATTICE

    worker = multiprocessing.get_context("fork").Process(target=run_worker)
    worker.start()
    worker.join()
    assert worker.exitcode == 0
    assert dict(handles[1]) == LATTICES


def test_pipes_close_while_a_forked_pool_is_running():
    writer, reader = LatticeWriter("| cat >out.ark"), read_lattices("while cat lat.ark; do :; done |")
    writer.write(*next(reader))
    with ThreadPoolExecutor(1) as executor, multiprocessing.get_context("fork").Pool(2):
        executor.submit(writer.close).result(timeout=30)
        executor.submit(reader.close).result(timeout=30)
    assert dict(read_lattices("out.ark")) == {"utt1": LATTICE}


@pytest.mark.parametrize("size", [0, None], ids=["truncated", "rewritten"])
def test_a_mapped_model_that_changes_raises_until_it_is_loaded_again(size):
    pathlib.Path("lm.arpa").write_text("\\data\\\nngram 1=3\n\\1-grams:\n-99 <s>\n-1 </s>\n-1 a\n\\end\\\n")
    original = kaldilat.LanguageModel("lm.arpa", symbols={"<eps>": 0, "a": 1, "<s>": 2, "</s>": 3})
    original.save("G.carpa")
    os.utime("G.carpa", (0, 0))
    model = kaldilat.LanguageModel("G.carpa", symbols=original.symbols, mapped=True)
    assert model.score("a") == original.score("a")
    pathlib.Path("G.carpa").write_bytes(pathlib.Path("G.carpa").read_bytes()[:size])
    with pytest.raises(kaldilat.KaldilatError, match="changed while it was in use"):
        model.score("a")
    original.save("G.carpa")
    reloaded = kaldilat.LanguageModel("G.carpa", symbols=original.symbols, mapped=True)
    assert reloaded.score("a") == original.score("a")
