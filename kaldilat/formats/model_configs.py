"""The options in each of a model's config files, with Kaldi's defaults.

The ranges are far wider than recipes need. They exist because kaldi-native-fbank exits on an invalid value.
"""

from kaldilat.formats.config import ConfigFormat, Option


def _make_number(name: str, default: float, minimum: float = -1e9, maximum: float = 1e9) -> Option:
    return Option(name, default, minimum=minimum, maximum=maximum)


_FRAMES = [
    _make_number("sample-frequency", 16000.0, 1000, 192000),
    _make_number("frame-length", 25.0, 2, 200),
    _make_number("frame-shift", 10.0, 1, 200),
    Option("snip-edges", True),
]
_SPECTRUM = [
    *_FRAMES,
    _make_number("dither", 1.0, 0, 32768),
    _make_number("preemphasis-coefficient", 0.97, 0, 1),
    Option("remove-dc-offset", True),
    Option(
        "window-type", "povey", choices=("povey", "hamming", "hanning", "sine", "rectangular", "blackman")
    ),
    _make_number("blackman-coeff", 0.42, 0, 1),
    Option("round-to-power-of-two", True),
    _make_number("num-mel-bins", 23, 3, 512),
    _make_number("low-freq", 20.0, 0),
    _make_number("high-freq", 0.0),
    _make_number("energy-floor", 0.0, 0),
    Option("raw-energy", True),
    Option("htk-compat", False),
]
# Audio is always resampled, and never warped.
_UNUSED_IN_SPECTRUM = (
    "allow_downsample",
    "allow_upsample",
    "debug_mel",
    "max_feature_vectors",
    "vtln_high",
    "vtln_low",
)

MFCC = ConfigFormat(
    "MFCC features",
    [
        *_SPECTRUM,
        Option("use-energy", True),
        _make_number("num-ceps", 13, 1, 512),
        _make_number("cepstral-lifter", 22.0, 0, 1000),
    ],
    _UNUSED_IN_SPECTRUM,
)
FBANK = ConfigFormat(
    "filterbank features",
    [*_SPECTRUM, Option("use-energy", False), Option("use-log-fbank", True), Option("use-power", True)],
    _UNUSED_IN_SPECTRUM,
)
# A recipe passes its config to compute-mfcc-feats or compute-fbank-feats, which have these options too.
MFCC_PROGRAM, FBANK_PROGRAM = (
    ConfigFormat(
        features.subject,
        [*features.options.values(), Option("subtract-mean", False), Option("vtln-warp", 1.0, fixed=True)],
        (*features.unused, "channel", "min_duration", "output_format", "write_utt2dur"),
    )
    for features in (MFCC, FBANK)
)
PITCH = ConfigFormat(
    "pitch features",
    [
        *_FRAMES,
        _make_number("preemphasis-coefficient", 0.0, 0, 0.999),
        _make_number("min-f0", 50.0, 10, 2000),
        _make_number("max-f0", 400.0, 20, 2000),
        _make_number("soft-min-f0", 10.0, 0, 2000),
        _make_number("penalty-factor", 0.1, 0, 1000),
        _make_number("lowpass-cutoff", 1000.0, 100, 24000),
        _make_number("resample-frequency", 4000.0, 1000, 48000),
        _make_number("delta-pitch", 0.005, 0.001, 1),
        _make_number("nccf-ballast", 7000.0, 0),
        Option("nccf-ballast-online", False),
        _make_number("lowpass-filter-width", 1, 1, 100),
        _make_number("upsample-filter-width", 5, 1, 100),
        _make_number("max-frames-latency", 0, 0),
        _make_number("frames-per-chunk", 0, 0, 100_000),
        Option("simulate-first-pass-online", False),
        _make_number("recompute-frame", 500, 1),
        _make_number("pitch-scale", 2.0, -1000, 1000),
        _make_number("pov-scale", 2.0, -1000, 1000),
        _make_number("pov-offset", 0.0, -1000, 1000),
        _make_number("delta-pitch-scale", 10.0, -1000, 1000),
        _make_number("delta-pitch-noise-stddev", 0.005, 0, 1000),
        _make_number("normalization-left-context", 75, 0, 100_000),
        _make_number("normalization-right-context", 75, 0, 100_000),
        _make_number("delta-window", 2, 1, 100),
        _make_number("delay", 0, 0, 100),
        Option("add-pov-feature", True),
        Option("add-normalized-log-pitch", True),
        Option("add-delta-pitch", True),
        Option("add-raw-log-pitch", False),
    ],
)
_NORMALIZATION = [Option("norm-means", True), Option("norm-vars", False), Option("skip-dims", "")]
CMVN = ConfigFormat("apply-cmvn", [*_NORMALIZATION, Option("reverse", False, fixed=True)])
ONLINE_CMVN = ConfigFormat(
    "online CMVN",
    [
        *_NORMALIZATION,
        _make_number("cmn-window", 600, 1),
        _make_number("speaker-frames", 600, 0),
        _make_number("global-frames", 200, 0),
    ],
)
DELTAS = ConfigFormat(
    "deltas", [_make_number("delta-order", 2, 0, 10), _make_number("delta-window", 2, 1, 100)]
)
DELTAS_PROGRAM = ConfigFormat("add-deltas", [*DELTAS.options.values(), _make_number("truncate", 0, 0)])
SPLICE = ConfigFormat(
    "splicing", [_make_number("left-context", 4, 0, 100), _make_number("right-context", 4, 0, 100)]
)

IVECTORS = ConfigFormat(
    "i-vector extraction",
    [
        Option("ivector-extractor", ""),
        Option("diag-ubm", ""),
        Option("lda-matrix", ""),
        Option("global-cmvn-stats", ""),
        Option("cmvn-config", ""),
        Option("splice-config", ""),
        Option("online-cmvn-iextractor", False),
        _make_number("num-gselect", 5, 1),
        _make_number("min-post", 0.025, 0, 0.5),
        _make_number("posterior-scale", 0.1, 1e-6, 1),
        _make_number("max-count", 0.0, 0),
        _make_number("max-remembered-frames", 1000.0, 0),
        _make_number("ivector-period", 10, 1),
        Option("use-most-recent-ivector", True),
        Option("greedy-ivector-extractor", False),
    ],
)

# Each rule has its own defaults, which `EndpointRules` holds.
_ENDPOINT_RULES = [
    Option(f"endpoint.rule{rule}.{name}", None, kind=kind)
    for rule in range(1, 6)
    for name, kind in [
        ("must-contain-nonsilence", bool),
        ("min-trailing-silence", float),
        ("max-relative-cost", float),
        ("min-utterance-length", float),
    ]
]
_SEARCH = [
    _make_number("beam", 13.0, 0),
    _make_number("lattice-beam", 6.0, 0),
    _make_number("max-active", 7000, 1, 2**31 - 1),
    _make_number("min-active", 200, 0),
    _make_number("beam-delta", 0.5, 0),
    _make_number("acoustic-scale", 0.1, 1e-3, 1e3),
    Option("endpoint.silence-phones", ""),
    *_ENDPOINT_RULES,
]
_SUBSAMPLING = [_make_number("frame-subsampling-factor", 1, 1, 100)]
_ONLINE_FEATURES = [
    Option("feature-type", "mfcc", choices=("mfcc", "fbank", "plp")),
    Option("mfcc-config", ""),
    Option("fbank-config", ""),
    Option("add-pitch", False),
    Option("cmvn-config", ""),
    Option("global-cmvn-stats", ""),
]


def _list_options(names: str, prefix: str = "") -> list[str]:
    return [prefix + name for name in names.split()]


# The unused options control live streams, basis fMLLR or Kaldi's internals.
_UNUSED_IN_SEARCH = [
    *_list_options(
        "delta determinize_lattice hash_ratio max_mem memory_pool_links_block_size "
        "memory_pool_tokens_block_size minimize phone_determinize prune_interval word_determinize"
    ),
]
_UNUSED_IN_NNET3 = [
    *_list_options("computation.debug debug_computation extra_left_context_initial frames_per_chunk"),
    *_list_options(
        "allocate_from_other allow_left_merge allow_right_merge backprop_in_place consolidate_model_update "
        "convert_addition extend_matrices initialize_undefined max_deriv_time max_deriv_time_relative "
        "memory_compression_level min_deriv_time move_sizing_commands optimize optimize_row_ops "
        "propagate_in_place remove_assignments snip_row_ops split_row_ops",
        "optimization.",
    ),
]
_UNUSED_IN_ONLINE2 = _list_options("chunk_length do_endpointing plp_config word_symbol_table")

# conf/model.conf, with the options of the incremental decoder and those of the decoder that older Vosk used.
VOSK_DECODING = ConfigFormat(
    "Vosk's decoder",
    _SEARCH + _SUBSAMPLING,
    (
        *_UNUSED_IN_SEARCH,
        *_UNUSED_IN_NNET3,
        *_list_options("max_active max_delay min_chunk_size", "determinize_"),
    ),
)
# conf/online.conf
ONLINE_NNET3_DECODING = ConfigFormat(
    "online2-wav-nnet3-latgen-faster",
    [
        *_SEARCH,
        *_SUBSAMPLING,
        *_ONLINE_FEATURES,
        Option("online-pitch-config", ""),
        Option("ivector-extraction-config", ""),
    ],
    (
        *_UNUSED_IN_SEARCH,
        *_UNUSED_IN_NNET3,
        *_UNUSED_IN_ONLINE2,
        *_list_options("num_threads_startup online"),
        *_list_options("max_state_duration silence_phones silence_weight", "ivector_silence_weighting."),
    ),
)
# conf/online_decoding.conf
ONLINE_GMM_DECODING = ConfigFormat(
    "online2-wav-gmm-latgen-faster",
    [
        *_SEARCH,
        *_ONLINE_FEATURES,
        Option("pitch-config", ""),
        Option("pitch-process-config", ""),
        Option("add-deltas", False),
        Option("delta-config", ""),
        Option("splice-feats", False),
        Option("splice-config", ""),
        Option("lda-matrix", ""),
        Option("model", ""),
        Option("online-alignment-model", ""),
    ],
    (
        *_UNUSED_IN_SEARCH,
        *_UNUSED_IN_ONLINE2,
        *_list_options("fmllr_basis fmllr_lattice_beam rescore_model silence_phones silence_weight"),
        *_list_options("delay first_utt_delay first_utt_ratio ratio", "adaptation_"),
        *_list_options("fmllr_min_count num_iters size_scale step_size_iters", "basis."),
    ),
)
