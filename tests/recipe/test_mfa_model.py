import zipfile

import pytest

from kaldilat.core.errors import KaldilatError
from kaldilat.features.extraction import Deltas, Lda
from kaldilat.recipe import mfa_files
from kaldilat.recipe.mfa_model import is_mfa_model, read_mfa_model
from tests.support.mfa import VERSION_1_YAML, VERSION_3_METADATA, encode_zip, make_model_files
from tests.support.shell import DEMO

VERSION_1_FILES = make_model_files(23, 39, VERSION_1_YAML)
VERSION_3_FILES = make_model_files(4, 39, VERSION_3_METADATA)


@pytest.fixture
def read_archive(tmp_path):
    def read(content):
        (path := tmp_path / "model").write_bytes(
            encode_zip(content) if isinstance(content, dict) else content
        )
        return read_mfa_model(str(path))

    return read


def with_features(feature_dim=39, version="3.1.0", **features):
    return make_model_files(4, feature_dim, VERSION_3_METADATA | {"version": version, "features": features})


def test_version_1_phones_follow_from_the_metadata(read_archive):
    model = read_archive(VERSION_1_FILES)
    assert model.phones.get_symbols([1, 2, 5, 6, 11, 16, 17, 18, 19, 20]) == (
        ["sil", "sil_B", "sil_S", "sp", "spn", "A_B", "A_E", "A_I", "A_S", "NO_B"]
    )
    assert (model.silence_phone, model.silence_phones) == (1, set(range(1, 16)))
    assert [model.boundaries.positions[phone] for phone in (6, 16, 19)] == ["nonword", "begin", "singleton"]
    assert (model.uses_fmllr, model.read_adapted(), model.silence_probability) == (True, None, 0.5)
    assert model.pipeline.transform == Deltas(2, 2)
    config = model.pipeline.spectrum.config
    assert (config["use_energy"], config["snip_edges"], config["high_freq"]) == (False, True, 7800)


def test_yaml_tags_are_not_executed(read_archive):
    metadata = (
        "version: 1.1.0\nfeatures: !!python/object:os.system {deltas: true, fmllr: true, type: mfcc}\n"
        "phones: !!set {A: null, NO: null}\n"
    )
    model = read_archive(make_model_files(23, 39, metadata))
    assert (model.uses_fmllr, model.phones.ids["NO_S"]) == (True, 23)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, ["sil", "spn", "NO", "A"]),
        ({"phones.txt": "<eps> 0\nsil 1\nspn 2\nx 3\ny 4\n#0 5\n"}, ["sil", "spn", "x", "y"]),
        (make_model_files(4, 39, VERSION_3_METADATA | {"phone_mapping": None}), ["sil", "spn", "A", "NO"]),
    ],
)
def test_later_versions_have_their_table_in_a_file_or_the_metadata(changes, expected, read_archive):
    model = read_archive(VERSION_3_FILES | changes)
    assert model.phones.get_symbols([1, 2, 3, 4]) == expected
    assert (model.boundaries, model.silence_phones, model.uses_fmllr) == (None, {1, 2}, False)
    assert (model.silence_probability, model.initial_silence_probability) == (0.2, 0.3)
    assert (model.final_silence_correction, model.final_non_silence_correction) == (0.99, None)


def test_lda_and_fmllr_follow_from_the_files(read_archive):
    files = make_model_files(4, 1, VERSION_3_METADATA) | {"lda.mat": f"[{' 1' * 91} ]\n"}
    model = read_archive(files | {"final.alimdl": files["final.mdl"].replace("VARS> [ 1 ]", "VARS> [ 4 ]")})
    assert isinstance(model.pipeline.transform, Lda)
    assert model.uses_fmllr
    frame = memoryview(bytes(4)).cast("f", (1, 1))
    scores = [
        part.gmms.compute_log_likelihoods(frame)[0, 0] for part in (model.acoustic, model.read_adapted())
    ]
    assert scores == pytest.approx([-0.2258, -0.9189], abs=1e-3)


@pytest.mark.parametrize(("version", "num_columns"), [("2.0.0rc4", 3), ("2.0.10", 2)])
def test_pitch_is_not_normalized_and_has_its_delta_in_early_versions(version, num_columns, read_archive):
    pipeline = read_archive(with_features(3 * (13 + num_columns), version, use_pitch=True)).pipeline
    assert pipeline.cmvn.skip_dims == tuple(range(13, 13 + num_columns))


@pytest.mark.parametrize("prefix", ["", "a/b/", "a\\"])
@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_archives_of_any_layout_are_read(prefix, compression, read_archive, tmp_path):
    files = {prefix + name: content for name, content in VERSION_3_FILES.items()}
    files |= {"__MACOSX/a/final.mdl": "", f"{prefix}._final.mdl": ""}
    assert read_archive(encode_zip(files, "", compression)).files == [str(tmp_path / "model")]
    assert is_mfa_model(str(tmp_path / "model"))


def test_directories_are_identified_by_their_files(tmp_path):
    for name, content in VERSION_3_FILES.items():
        assert not is_mfa_model(str(tmp_path))
        (tmp_path / name).write_text(content)
    assert is_mfa_model(str(tmp_path))
    assert sorted(read_mfa_model(str(tmp_path)).files) == sorted(map(str, tmp_path.iterdir()))
    assert not any(is_mfa_model(str(path)) for path in (DEMO, DEMO / "final.mdl", tmp_path / "missing"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (encode_zip(VERSION_3_FILES)[:-40], "is it truncated"),
        (encode_zip(VERSION_3_FILES, compression=zipfile.ZIP_STORED).replace(b"-0.7", b"-0.6"), "corrupt"),
        (encode_zip(VERSION_3_FILES, compression=zipfile.ZIP_BZIP2), "its compression method is 12"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ({"model.fst": "", "meta.json": "{}"}, "0 files named final.mdl"),
        (VERSION_3_FILES | {"other/final.mdl": ""}, "2 files named final.mdl"),
        ({"final.mdl": "", "meta.json": "{}"}, "has no tree"),
        (VERSION_3_FILES | {"meta.json": "{"}, "'model/meta.json' in .* neither JSON nor YAML"),
        (VERSION_3_FILES | {"tree": "ContextDependency 1 0 ToPdf CE 5 EndContextDependency "}, "6 pdfs"),
        (VERSION_3_FILES | {"phones.txt": "sil 1\n"}, "no name for the acoustic model's phone 2"),
        (make_model_files(22, 39, VERSION_1_YAML), "lists 2 phones, which do not give the 22"),
        (with_features(type="plp"), "the feature type is 'plp'"),
        (with_features(frame_shift=0), "'frame_shift': 0 is less than 1"),
        (with_features(40), "13 dimensions, which with deltas do not give the 40"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_corrupt_model_is_reported(content, message, read_archive):
    with pytest.raises(KaldilatError, match=message):
        read_archive(content)


def test_a_wrong_checksum_of_deflated_data_is_reported(read_archive):
    content = bytearray(encode_zip(VERSION_3_FILES))
    content[content.index(b"PK\x01\x02") + 16] ^= 1
    with pytest.raises(KaldilatError, match="does not match its size or checksum"):
        read_archive(bytes(content))


def test_a_huge_member_is_refused(read_archive, monkeypatch):
    monkeypatch.setattr(mfa_files, "MAX_MEMBER_SIZE", 100)
    with pytest.raises(KaldilatError, match="bytes, expected at most 100"):
        read_archive(VERSION_3_FILES)


@pytest.mark.parametrize(("name", "phone", "feature_dim"), [("english", "AA0_B", 39), ("tiny", "aj", 40)])
def test_published_models_load(name, phone, feature_dim, data_dir):
    model = read_mfa_model(str(data_dir / f"english/mfa-{name}.zip"))
    assert model.phones.ids[phone] == max(model.silence_phones) + 1
    assert (model.acoustic.feature_dim, model.uses_fmllr) == (feature_dim, True)
