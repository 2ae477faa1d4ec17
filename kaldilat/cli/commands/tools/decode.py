import math
from collections.abc import Callable, Iterator

from kaldilat.cli import log
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.tools._speech import BLANK, FRAME_SHIFT, JOB_OPTIONS, KALDI_OPTIONS, parse_job
from kaldilat.cli.options import Declarations, arguments, group, option, record
from kaldilat.cli.process import handle_first_interrupt, handle_hangup
from kaldilat.cli.progress import ProgressBar
from kaldilat.cli.run import Run
from kaldilat.core.errors import KaldilatError
from kaldilat.core.text import to_text
from kaldilat.ctc import options as ctc
from kaldilat.formats.timed_text import Transcript, encode_text
from kaldilat.pipelines.recognize import transcripts
from kaldilat.pipelines.recognize.channels import EACH_CHANNEL, parse_channel_selection
from kaldilat.pipelines.recognize.jobs import DecodingJob, JobOptions
from kaldilat.pipelines.recognize.loading import load_model
from kaldilat.pipelines.recognize.pipeline import DecodedSegment, RecordingResult
from kaldilat.pipelines.recognize.speech_model import SearchOptions, SpeechModel
from kaldilat.pipelines.transcribe.files import FORMATS
from kaldilat.recipe.model_dir.layout import ModelOptions
lazy from kaldilat.pipelines.stream.live import LiveJob, LiveOptions
lazy from kaldilat.pipelines.stream.model import StreamModel


def _declare_float(name: str, help_text: str, minimum: float = 0, maximum: float = math.inf) -> Declarations:
    return option(name, None, help_text, kind=float, minimum=minimum, maximum=maximum)


SEARCH_OPTIONS = group(
    _declare_float("beam", "The decoding beam, relative to the best token's cost."),
    _declare_float("lattice-beam", "The lattice's pruning beam, relative to its best path."),
    option("max-active", None, "The maximum number of active tokens in a frame.", kind=int, minimum=1),
    _declare_float("acoustic-scale", "Weight of the acoustic scores.", 0.01, 100),
    FRAME_SHIFT,
    record("search", SearchOptions),
)
CTC_OPTIONS = group(
    option("grammar", "", "A list of phrases or a JSGF file; other speech becomes the unknown word."),
    option("lm", "", "A language model as ARPA text: of words or, for CTC, of tokens."),
    _declare_float(
        "lm-weight", f"For CTC: weight of the --lm; {ctc.DEFAULT_LM_WEIGHT:g} by default.", 0.01, 100
    ),
    _declare_float(
        "word-bonus", f"For CTC: score per word; {ctc.DEFAULT_WORD_BONUS:g} with --lm, else 0.", -100, 100
    ),
    _declare_float(
        "unknown-cost",
        f"Cost of a CTC OOV word, {ctc.DEFAULT_UNKNOWN_COST:g} by default, or of speech outside the "
        f"--grammar, {ctc.GRAMMAR_UNKNOWN_COST:g} for a CTC model and {ctc.KALDI_GRAMMAR_UNKNOWN_COST:g} for "
        "others; inf forbids it.",
    ),
    option("lexicon", "", "For a CTC model of phones: each word and its tokens."),
    option("hotwords", "", "A file of words and phrases to boost, one per line."),
    _declare_float(
        "hotword-boost", f"Score added per hotword; {ctc.DEFAULT_HOTWORD_BOOST:g} by default.", 0, 100
    ),
    BLANK,
    record("ctc_options", ctc.CtcOptions),
)


@kaldi_command(example="vosk-model-en-us-0.22 talk.mp3 --out decode", is_tool=True)
@option("out", None, "A decode directory to write, for transcribe, search, score and draw.", kind=str)
@option("format", "text", "The format of standard output, as for transcribe.", choices=FORMATS)
@option("live", False, "Decode one input as it arrives, and print each utterance when it ends.")
@_declare_float("sample-rate", "For --live: the input is raw 16-bit mono PCM at this rate.", 1000, 768_000)
@_declare_float("endpoint-silence", "For --live: the seconds of silence that end a sentence.", 0.01, 20)
@JOB_OPTIONS
@option("channel", None, "An index from 0, a letter from A, or 'each'; by default the mean of all.", kind=str)
@SEARCH_OPTIONS
@KALDI_OPTIONS
@CTC_OPTIONS
@arguments("model input...")
def command(
    run: Run,
    out: str | None,
    format: str,
    live: bool,
    sample_rate: float | None,
    endpoint_silence: float | None,
    overwrite: bool,
    job: str,
    channel: str | None,
    model: str,
    input: tuple[str, ...],
    search: SearchOptions,
    kaldi_options: ModelOptions,
    ctc_options: ctc.CtcOptions,
) -> int:
    """Decode recordings, and print each one's key and words.

    MODEL is the directory of a Vosk model, a recipe's graph, or a model prepared for online decoding. Its
    files give the features, beams and frame rate, unless an option does. INPUT is audio or video files,
    directories of them, or a Kaldi data directory with wav.scp or feats.scp. Long recordings are segmented at
    pauses. A GMM with a final.alimdl is adapted to each speaker by fMLLR.

    With --live, INPUT is usually - for a pipe from a microphone. Ctrl-C finishes the current utterance.

    MODEL may also be a Hugging Face CTC model's name or directory. Or it is a CTC model's vocab.json or
    tokens.txt, and INPUT is that model's scores: .npy files, directories of them, or a Kaldi archive.
    """
    selection = None if channel is None else parse_channel_selection(channel)
    job_options = JobOptions(out, overwrite, *parse_job(job), selection)
    if live:
        _check_live_arguments(input, job_options)
    elif sample_rate or endpoint_silence:
        raise KaldilatError(f"{'--sample-rate' if sample_rate else '--endpoint-silence'} needs --live")
    speech_model = load_model(model, search, kaldi_options, ctc_options)
    if format != "text":
        speech_model.check_word_times()
    if live:
        options = LiveOptions(format, sample_rate, endpoint_silence)
        with LiveJob(StreamModel(speech_model), input[0], job_options, options) as live_job:
            handle_first_interrupt(live_job.audio.stop)
            handle_hangup(live_job.audio.stop)
            live_job.decode_stream(lambda chunk: run.print_text(to_text(chunk)))
        log.info(f"Decoded {live_job.num_utterances} utterances.")
        return 0
    with DecodingJob(speech_model, input, job_options) as decoding:
        _print_results(run, decoding, speech_model, format, has_total=selection != EACH_CHANNEL)
    log.info(f"Decoded {run.num_done} recordings, and failed for {run.num_failed}.")
    return int(run.num_failed > 0 and not run.num_done)


def _check_live_arguments(inputs: tuple[str, ...], options: JobOptions) -> None:
    if len(inputs) != 1:
        raise KaldilatError(f"--live takes one input, not {len(inputs)}")
    if options.num_jobs > 1 or options.channel == EACH_CHANNEL:
        name = "--job" if options.num_jobs > 1 else f"--channel={EACH_CHANNEL}"
        raise KaldilatError(f"--live decodes one stream, so {name} cannot be given with it")


def _print_results(
    run: Run, decoding: DecodingJob, model: SpeechModel, format: str, *, has_total: bool
) -> None:
    segments: list[Transcript] = []

    def add_segment(segment: DecodedSegment) -> None:
        if format != "text" and segment.lattice is not None:
            recording = segment.utterance.recording
            segments.append(transcripts.make_transcript(segment.attach_model(model), recording, format))

    def pop_transcript(result: RecordingResult) -> Transcript:
        transcript = transcripts.join_segments(result.recording, segments.copy())
        segments.clear()
        return transcript

    if isinstance(recordings := decoding.recordings, list):
        transcripts.check_recording_count((item.file_key or item.key for item in recordings), format)
    results = _run_job(run, decoding, add_segment, is_audio=model.sample_rate > 0, has_total=has_total)
    chunks: Iterator[bytes]
    if format == "text":
        chunks = (encode_text(result.recording.key, result.words or []) for result in results)
    else:
        chunks = transcripts.encode_transcripts(map(pop_transcript, results), format)
    for chunk in chunks:
        run.print_text(to_text(chunk))


def _run_job(
    run: Run,
    decoding: DecodingJob,
    on_segment: Callable[[DecodedSegment], None],
    *,
    is_audio: bool,
    has_total: bool,
) -> Iterator[RecordingResult]:
    """Yields the results with words. The progress bar counts seconds if `is_audio`, or else recordings."""
    is_listed = has_total and isinstance(decoding.recordings, list)
    durations = [recording.duration for recording in decoding.recordings] if is_listed else []
    total = (sum(durations) if all(durations) else 0) if is_audio else len(durations)
    with ProgressBar("decoding", total or None, "seconds" if is_audio else "recordings") as bar:

        def advance_bar(segment: DecodedSegment) -> None:
            on_segment(segment)
            bar.advance_by(segment.utterance.end - segment.utterance.start if is_audio else 0)

        for result in decoding.decode_recordings(run.num_threads, advance_bar):
            if result.words is not None:
                yield result
            run.num_failed += result.has_failed
            run.num_done += not result.has_failed
            bar.advance_by(0 if is_audio else 1)
