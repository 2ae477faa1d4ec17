import queue

from kaldilat.audio.samples import MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from kaldilat.cli import log
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.tools._speech import KALDI_OPTIONS
from kaldilat.cli.commands.tools.decode import SEARCH_OPTIONS
from kaldilat.cli.options import Declarations, arguments, group, option, record
from kaldilat.cli.process import handle_first_interrupt
from kaldilat.cli.run import Run
from kaldilat.ctc.options import CtcOptions
from kaldilat.pipelines.recognize.loading import load_model
from kaldilat.pipelines.recognize.speech_model import SearchOptions
from kaldilat.pipelines.serve.options import DEFAULTS, MAX_PORT, MAX_TIMEOUT, MIN_TIMEOUT, ServerOptions
from kaldilat.recipe.model_dir.layout import ModelOptions
lazy from kaldilat.pipelines.serve.server import ServerThread, check_options
lazy from kaldilat.pipelines.stream.model import StreamModel


def _declare_number(name: str, help_text: str, minimum: float, maximum: float = 2**31) -> Declarations:
    return option(
        name, getattr(DEFAULTS, name.replace("-", "_")), help_text, minimum=minimum, maximum=maximum
    )


SERVER_OPTIONS = group(
    option("host", DEFAULTS.host, "The IP address to listen on; 0.0.0.0 admits other machines."),
    _declare_number("port", "The port to listen on; 0 takes a free one.", 0, MAX_PORT),
    _declare_number("sample-rate", "The rate of a client that sends none.", MIN_SAMPLE_RATE, MAX_SAMPLE_RATE),
    option("allowed-origins", "", "Origins of web pages that may connect, separated by commas, or *."),
    _declare_number("max-connections", "The limit on concurrent clients.", 1),
    _declare_number("max-message-size", "The limit on the bytes of a message.", 1),
    _declare_number("max-phrase-words", "The limit on the words of a client's phrase list.", 0),
    _declare_number(
        "max-sample-rate", "The limit on a client's sample rate.", MIN_SAMPLE_RATE, MAX_SAMPLE_RATE
    ),
    _declare_number("max-alternatives", "The limit on a client's max_alternatives.", 0),
    _declare_number(
        "idle-timeout",
        "Seconds after which a client that does not send or read is closed.",
        MIN_TIMEOUT,
        MAX_TIMEOUT,
    ),
    option(
        "endpoint-silence",
        None,
        "The seconds of silence that end a sentence.",
        kind=float,
        minimum=0.01,
        maximum=20,
    ),
    _declare_number("num-threads", "The number of decoding threads.", 1, 1024),
    record("options", ServerOptions),
)
LANGUAGE_OPTIONS = group(
    option("grammar", "", "A list of phrases or a JSGF file, as for decode."),
    option("unknown-cost", None, "The cost of speech outside the --grammar.", kind=float, minimum=0),
    option("lm", "", "A language model as ARPA text, to replace the model's."),
    option("hotwords", "", "A file of words and phrases to boost, one per line."),
    option("hotword-boost", None, "The score added per hotword.", kind=float, minimum=0, maximum=100),
    record("language", CtcOptions),
)


@kaldi_command(example="vosk-model-en-us-0.22 --port 2700", threads=False, is_tool=True)
@SERVER_OPTIONS
@SEARCH_OPTIONS
@KALDI_OPTIONS
@LANGUAGE_OPTIONS
@arguments("model")
def command(
    run: Run,
    model: str,
    options: ServerOptions,
    search: SearchOptions,
    kaldi_options: ModelOptions,
    language: CtcOptions,
) -> int:
    """Recognize live audio for the websocket clients of vosk-server.

    MODEL is a Kaldi or Vosk model, as for decode. The server prints its URL, and runs until SIGINT or
    SIGTERM, at which each client gets its final result. It has no authentication or TLS.
    """
    check_options(options)
    stream_model = StreamModel(load_model(model, search, kaldi_options, language))
    # Unlike an Event, a SimpleQueue may be used by a signal handler.
    interrupts: queue.SimpleQueue[None] = queue.SimpleQueue()
    handle_first_interrupt(lambda: interrupts.put(None))
    server = ServerThread(stream_model, options)
    run.print_text(f"{server.url}\n")
    interrupts.get()
    log.info("Closing the connections.")
    server.stop()
    return 0
