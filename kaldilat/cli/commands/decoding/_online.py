"""The options of Kaldi's online2 programs for features, silence weighting and endpoints."""

from kaldilat.cli.options import group, option, tuning_option
from kaldilat.decoder.endpointing import EndpointRules

_RULE_HELP = {
    "must_contain_nonsilence": "Whether the best path needs a phone that is not silence.",
    "min_trailing_silence": "The minimum seconds of silence at the end of the best path.",
    "max_relative_cost": "The maximum cost of the best final token, relative to the best token's.",
    "min_utterance_length": "The minimum seconds that are decoded.",
}

FEATURE_OPTIONS = group(
    option("feature-type", "mfcc", "The base features; plp is refused.", choices=("mfcc", "fbank", "plp")),
    option("mfcc-config", "", "The config file of MFCC features."),
    option("fbank-config", "", "The config file of filterbank features."),
    option("plp-config", "", "Accepted and unused, since PLP features are refused.", used=False),
    option("add-pitch", False, "Append pitch features, which the i-vectors do not take."),
    option("online-pitch-config", "", "The config file of pitch extraction and post-processing."),
    option("cmvn-config", "", "The config file of online CMVN; without it, the input is not normalized."),
    option("global-cmvn-stats", "", "The statistics that online CMVN starts from."),
    option(
        "ivector-extraction-config", "", "The config file that names the files of the i-vector extractor."
    ),
    option(
        "ivector-silence-weighting.silence-phones", "", "The phones to weight in i-vectors, such as 1:2:3."
    ),
    option(
        "ivector-silence-weighting.silence-weight", 1.0, "The weight of their frames.", minimum=0, maximum=1e3
    ),
    option(
        "ivector-silence-weighting.max-state-duration",
        -1.0,
        "If positive, a transition-id that repeats for this many frames is weighted as silence.",
        minimum=-1e9,
        maximum=1e9,
    ),
    tuning_option("num-threads-startup", 8),
)
ENDPOINT_OPTIONS = group(
    option("do-endpointing", False, "Stop decoding an utterance when any of the endpoint rules matches."),
    option("endpoint.silence-phones", "", "The phones that the endpoint rules count as silence."),
    *(
        option(f"endpoint.{name}.{field.replace('_', '-')}", default, _RULE_HELP[field])
        for name, rule in EndpointRules()._asdict().items()
        for field, default in rule._asdict().items()
    ),
)
