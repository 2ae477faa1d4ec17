from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaldilat.audio.samples import convert_blocks, split_into_blocks
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.decoding._latgen import (
    FASTER_SEARCH_OPTIONS,
    DecoderOptions,
    declare_decoder_options,
    write_lattices,
)
from kaldilat.cli.commands.decoding._nnet3 import STREAM_CHUNKING_OPTIONS
from kaldilat.cli.commands.decoding._online import ENDPOINT_OPTIONS, FEATURE_OPTIONS
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.cli.shared_options import parse_id_list
from kaldilat.core.errors import KaldilatError
from kaldilat.decoder.endpointing import build_endpoint_rules
from kaldilat.features.silence_weighting import SilenceWeighting
from kaldilat.formats.basic import TOKEN_VECTOR
from kaldilat.formats.config import Config
from kaldilat.formats.wave import WAVE, Wave
from kaldilat.loaders.acoustic_model import AcousticModel, read_acoustic_model
from kaldilat.loaders.decoding_graph import read_decoder
from kaldilat.nnet3.chunking import StreamChunking
from kaldilat.pipelines.decode import GeneratedLattice
from kaldilat.pipelines.stream.loop import StreamSetup
from kaldilat.pipelines.stream.simulation import SimulationSettings, SpeakerSimulation
from kaldilat.recipe.model_dir.online_features import load_online_features


@kaldi_command(
    example="--mfcc-config=mfcc.conf --ivector-extraction-config=ivector_extractor.conf --acoustic-scale=1 "
    "--frame-subsampling-factor=3 final.mdl HCLG.fst ark:spk2utt scp:wav.scp ark:1.lats",
    threads=False,
)
@option("online", True, "False gives every chunk the i-vector of the whole utterance.")
@option("chunk-length", 0.18, "Seconds of audio that arrive at a time; if not positive, all of it.")
@declare_decoder_options(allow_partial=True)
@FASTER_SEARCH_OPTIONS
@STREAM_CHUNKING_OPTIONS
@FEATURE_OPTIONS
@ENDPOINT_OPTIONS
@arguments("model_rxfilename graph spk2utt_rspecifier wav_rspecifier lattice_wspecifier")
def command(
    run: Run,
    options: DecoderOptions,
    chunking: StreamChunking,
    model_rxfilename: str,
    graph: str,
    spk2utt_rspecifier: str,
    wav_rspecifier: str,
    **config: Any,
) -> int:
    """Decode WAV files into lattices with an nnet3 or chain model, as if they arrived live.

    I-vectors and online CMVN carry over between the utterances of a speaker. The first channel is decoded,
    and any sample rate is converted to the model's.
    """
    if config["do_endpointing"] and not config["endpoint.silence_phones"]:
        raise KaldilatError("--do-endpointing needs --endpoint.silence-phones")
    speakers, waves = run.read_table(spk2utt_rspecifier, TOKEN_VECTOR), run.open_lookup(wav_rspecifier, WAVE)
    model = read_acoustic_model(model_rxfilename, needs_network=True)
    try:
        setup = _build_setup(model, chunking, config)
    except KaldilatError as error:
        raise error.with_context(f"setting up {model_rxfilename!r}") from None
    decoder = read_decoder(graph, model.transitions, options.search).decoder
    settings = SimulationSettings(
        options.get_settings(),
        config["chunk_length"] if config["online"] else 0,
        build_endpoint_rules(config) if config["do_endpointing"] else None,
    )

    def iterate_utterances() -> Iterator[tuple[str, SpeakerSimulation]]:
        for _, keys in speakers:
            simulation = SpeakerSimulation(setup, decoder, settings)
            yield from ((key, simulation) for key in keys)

    def decode_utterance(key: str, job: tuple[SpeakerSimulation, Wave]) -> GeneratedLattice:
        simulation, (sample_rate, samples) = job
        blocks = convert_blocks(
            split_into_blocks(samples), sample_rate, setup.pipeline.sample_rate, channel=0
        )
        return simulation.decode(key, np.concatenate([np.empty(0, np.float32), *blocks]))

    jobs = run.join_table(iterate_utterances(), waves)
    results = run.map_utterances(jobs, decode_utterance, get_source_name=lambda _: waves.file.name)
    return write_lattices(run, options, results, chunking.frame_subsampling_factor)


def _build_setup(model: AcousticModel, chunking: StreamChunking, config: Config) -> StreamSetup:
    def mark_transition_ids(name: str) -> NDArray[np.bool_]:
        return np.isin(
            model.transitions.phones(), parse_id_list(name, config[name.replace("-", "_")].replace(",", ":"))
        )

    pipeline = load_online_features(
        config, feature_dim=model.feature_dim, ivector_dim=model.ivector_dim, is_greedy=not config["online"]
    )
    # This refuses a network that cannot stream before any output is opened.
    model.evaluator.create_stream(chunking)
    weighting = SilenceWeighting(
        mark_transition_ids("ivector-silence-weighting.silence-phones"),
        config["ivector_silence_weighting.silence_weight"],
        config["ivector_silence_weighting.max_state_duration"],
        chunking.frame_subsampling_factor,
    )
    is_weighted = config["ivector_silence_weighting.silence_phones"] and weighting.silence_weight != 1
    silence_ids = frozenset(mark_transition_ids("endpoint.silence-phones").nonzero()[0].tolist())
    return StreamSetup(pipeline, model, chunking, silence_ids, weighting if is_weighted else None)
