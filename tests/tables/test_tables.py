import gzip
import random
import weakref

import pytest

from kaldilat.core.errors import KaldilatError, KaldilatWarning
from kaldilat.formats.basic import INT_VECTOR
from kaldilat.tables.inputs import Input
from kaldilat.tables.overwrite import check_outputs
from kaldilat.tables.random_access import RandomAccessReader
from kaldilat.tables.script import MAX_OPEN_ARCHIVES
from kaldilat.tables.sequential import SequentialReader
from kaldilat.tables.specifiers import parse_rspecifier, parse_wspecifier
from kaldilat.tables.writer import TableWriter

TABLE = [("a", [1, 2]), ("b", []), ("c", [3])]


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_table(wspecifier, table=TABLE):
    with TableWriter(wspecifier, INT_VECTOR) as writer:
        for key, value in table:
            writer.write(key, value)


def read_table(rspecifier):
    with SequentialReader(rspecifier, INT_VECTOR) as reader:
        return list(reader)


def look_up_keys(rspecifier, keys):
    with RandomAccessReader(rspecifier, INT_VECTOR) as reader:
        return [reader.get(key) for key in keys]


def test_flags_come_in_any_order_and_the_last_wins():
    assert parse_rspecifier("s,ark,t,cs,p,np,bg:a:b") == (False, "a:b", False, True, True, False)
    assert parse_wspecifier("t,ark,scp,b,f:a,b") == ("a", "b", True, True, False)


@pytest.mark.parametrize("text", ["a.ark", "ark,scp:a", "ark,f:a", "ark, s:a", "ark:a ", "ark,:a"])
def test_bad_rspecifiers(text):
    with pytest.raises(KaldilatError, match="not an rspecifier"):
        parse_rspecifier(text)


@pytest.mark.parametrize("text", ["a.ark", "scp,ark:a,b", "ark,scp:a", "ark,s:a", "ark,ark:a"])
def test_bad_wspecifiers(text):
    with pytest.raises(KaldilatError, match="not a wspecifier"):
        parse_wspecifier(text)


@pytest.mark.parametrize("flags", ["", ",t", ",f"])
def test_archives_scripts_and_pipes_round_trip(flags):
    write_table(f"ark,scp{flags}:t.ark,t.scp")
    write_table(f"ark{flags}:|gzip -c >t.gz")
    for rspecifier in ("ark:t.ark", "scp:t.scp", "ark:gunzip -c t.g*|", "ark:t.gz", "scp:cat t.scp|"):
        assert read_table(rspecifier) == TABLE
        assert look_up_keys(rspecifier, "cxaca") == [[3], None, [1, 2], [3], [1, 2]]


@pytest.mark.parametrize("flags", ["", ",t"])
def test_files_are_byte_for_byte_kaldis(flags, kaldi):
    write_table(f"ark,scp{flags}:t.ark,t.scp")
    actual = kaldi("cat t.ark t.scp").stdout
    kaldi(f"copy-int-vector ark:- ark,scp{flags}:t.ark,t.scp", "a 1 2\nb\nc 3\n")
    assert kaldi("cat t.ark t.scp").stdout == actual


def test_archives_concatenate_and_mix():
    write_table("ark:binary.ark")
    write_table("ark,t:text.ark")
    assert read_table("ark:cat binary.ark text.ark binary.ark|") == 3 * TABLE


def test_an_output_script_maps_keys_to_files(tmp_path):
    (tmp_path / "out.scp").write_text("a a.vec\n\nc c.vec\n")
    with pytest.raises(KaldilatError, match="utterance b"):
        write_table("scp:out.scp")
    write_table("scp,p:out.scp")
    assert read_table("scp:out.scp") == [TABLE[0], TABLE[2]]


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbfa 1 2\r\nb\r\nc 3\r\n",
        b"\n\na\t1\t2\n\nb \n  c  3",
        b"\xef\xbb\xbf\na 1 2\n\xef\xbb\xbfb\nc 3\n\n",
    ],
)
def test_typed_tables_read_as_clean_ones(content, tmp_path):
    (tmp_path / "t").write_bytes(content)
    assert read_table("ark:t") == TABLE


def test_every_truncation_of_a_binary_entry_is_an_error(tmp_path):
    write_table("ark:t.ark", [("first", [1]), ("second", [2])])
    data = (tmp_path / "t.ark").read_bytes()
    for length in range(data.index(b"second") + 1, len(data)):
        (tmp_path / "cut.ark").write_bytes(data[:length])
        with pytest.raises(KaldilatError, match=r"'cut\.ark', utterance s"):
            read_table("ark:cut.ark")
        with pytest.warns(KaldilatWarning):
            assert read_table("ark,p:cut.ark") == [("first", [1])]


def test_damaged_gzip_and_failed_commands_are_errors(tmp_path):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(b"a 1\n" * 1000)[:-6])
    for rspecifier, cause in [("ark:cut.gz", "reading failed"), ("ark:echo a 1; exit 3|", "status 3")]:
        with pytest.raises(KaldilatError, match=cause):
            read_table(rspecifier)
    with pytest.raises(KaldilatError, match="status 4"):
        write_table("ark:|cat >/dev/null; exit 4")


def test_only_a_permissive_script_skips_unreadable_entries(tmp_path):
    write_table("ark,scp:t.ark,t.scp")
    (tmp_path / "t.scp").write_text("gone missing.ark:2\nfar t.ark:9999\n" + (tmp_path / "t.scp").read_text())
    with pytest.raises(KaldilatError, match=r"utterance gone.*No such file"):
        read_table("scp:t.scp")
    with pytest.warns(KaldilatWarning):
        assert read_table("scp,p:t.scp") == TABLE


def test_a_sorted_lookup_reads_no_further_than_it_must():
    assert look_up_keys("ark,s,cs:echo a 1; echo b 2; yes|", "ab") == [[1], [2]]


@pytest.mark.parametrize(
    ("flags", "stored", "lookups", "cause"),
    [
        ("s", "acb", "b", "out of order"),
        ("s,cs", "abc", "ba", "looked up after"),
        ("o", "ab", "aa", "looked up twice"),
        ("ns", "aab", "b", "twice"),
    ],
)
def test_a_violated_flag_is_an_error(flags, stored, lookups, cause):
    write_table("ark:t.ark", [(key, [1]) for key in stored])
    with pytest.raises(KaldilatError, match=cause):
        look_up_keys(f"ark,{flags}:t.ark", lookups)


@pytest.mark.parametrize(
    "source", ["ark:t.ark", "scp:t.scp", "ark:cat t.a*|", "ark:link", "t.ark", "ark:x ark:t.ark ark:-|"]
)
@pytest.mark.parametrize(
    "destination", ["ark:t.ark", "ark,scp:new.ark,./t.ark", "ark:|gzip -c>'t.ark'", "link"]
)
def test_an_input_is_never_overwritten(source, destination, tmp_path):
    write_table("ark,scp:t.ark,t.scp")
    (tmp_path / "link").symlink_to("t.ark")
    with pytest.raises(KaldilatError, match="both an input and an output"):
        check_outputs([source], [destination])


def test_outputs_may_share_a_device_but_not_a_file():
    check_outputs(["ark:/dev/null"], ["ark:/dev/null", "ark:/dev/null", "ark:-", "ark:-"])
    with pytest.raises(KaldilatError, match="same file"):
        check_outputs([], ["ark:new", "ark,t:./new"])


def test_a_key_past_the_limit_is_refused_by_its_length():
    write_table("ark:longest.ark", [("k" * 4096, [1])])
    write_table("ark:longer.ark", [("k" * 4097, [1])])
    assert read_table("ark:longest.ark") == [("k" * 4096, [1])]
    with pytest.raises(KaldilatError, match="longer than 4096 bytes"):
        read_table("ark:longer.ark")


@pytest.mark.parametrize("num_archives", [3, MAX_OPEN_ARCHIVES + 5])
def test_a_script_may_interleave_its_archives(num_archives, tmp_path):
    table = {f"{job}-{row}": [job] * 700 * row for job in range(num_archives) for row in range(3)}
    for job in range(num_archives):
        write_table(
            f"ark,scp:{job}.ark,{job}.scp", [(f"{job}-{row}", table[f"{job}-{row}"]) for row in range(3)]
        )
    lines = [
        line for path in sorted(tmp_path.glob("*.scp")) for line in path.read_text().splitlines(keepends=True)
    ]
    random.Random(0).shuffle(lines)
    (tmp_path / "all").write_text("".join(lines))
    assert read_table("scp:all") == [(key, table[key]) for key in (line.split()[0] for line in lines)]


def test_lookups_go_back_and_forth_in_a_long_archive():
    table = {f"key{index}": [index] * (index % 900) for index in range(0, 5000, 7)}
    write_table("ark:t.ark", table.items())
    keys = random.Random(0).choices([*table][:300], k=200) + random.Random(1).choices([*table], k=200)
    assert look_up_keys("ark:t.ark", keys) == [table[key] for key in keys]


def test_a_script_may_follow_an_archive_that_is_still_being_written():
    with TableWriter("ark,scp,f:t.ark,t.scp", INT_VECTOR) as writer:
        writer.write(*TABLE[0])
        with SequentialReader("scp:t.scp", INT_VECTOR) as reader:
            assert next(iter(reader)) == TABLE[0]
            writer.write(*TABLE[2])
            assert list(reader) == [TABLE[2]]


def test_a_closed_input_is_freed_without_the_garbage_collector():
    write_table("ark:t.ark")
    with Input("t.ark") as file:
        reference = weakref.ref(file)
    del file
    assert reference() is None


def test_a_script_may_name_files_of_their_own_and_commands(tmp_path):
    (tmp_path / "a").write_text("1 2\n")
    (tmp_path / "c").write_bytes(gzip.compress(b"3\n"))
    (tmp_path / "empty").touch()
    (tmp_path / "t.scp").write_text("a a\nb echo |\nc c\n")
    assert read_table("scp:t.scp") == TABLE
    for location, cause in [
        ("empty", "no data"),
        (".", "directory"),
        ("/dev/null:2", "no offset"),
        ("a:9", "no offset"),
    ]:
        (tmp_path / "t.scp").write_text(f"key {location}\n")
        with pytest.raises(KaldilatError, match=f"utterance key: .*'{location}'.*{cause}"):
            read_table("scp:t.scp")
