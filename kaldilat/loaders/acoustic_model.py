"""Reads a final.mdl of any kind, and computes acoustic scores with its GMMs or its network."""

from kaldilat.core.errors import FormatError, KaldilatError
from kaldilat.decoder.scores import GmmScores, Scores, SelectiveScores, StreamedScores
from kaldilat.formats.gmm import GMMS_TOKEN, parse_gmms
from kaldilat.formats.matrix import Matrix
from kaldilat.formats.objects import ObjectReader
from kaldilat.formats.source import Source
from kaldilat.formats.transition_model import parse_transition_model
from kaldilat.hmm.gmm import DiagonalGmms, check_features
from kaldilat.hmm.transition_model import TransitionModel
from kaldilat.nnet3.chunking import Chunking, StreamChunking
from kaldilat.runtime.reporter import format_parameter
from kaldilat.tables.inputs import read_file
lazy from kaldilat.formats.nnet3.network import parse_network
lazy from kaldilat.nnet3.evaluate import Evaluator
lazy from kaldilat.nnet3.network import Network

NETWORK_TOKEN = b"<Nnet3>"
DEFAULT_CHUNKING = Chunking()


class AcousticModel:
    """A thread-safe acoustic model. With neither `gmms` nor a `network`, `load_error` gives the cause."""

    def __init__(
        self,
        transitions: TransitionModel,
        *,
        gmms: DiagonalGmms | None = None,
        network: Network | None = None,
        load_error: str = "",
    ) -> None:
        self.transitions, self.gmms, self.network, self.load_error = transitions, gmms, network, load_error
        self.feature_dim: int = gmms.dimension if gmms else network.feature_dim if network else 0
        self.ivector_dim = network.ivector_dim if network else 0
        self.is_recurrent = bool(network and network.is_recurrent)
        if network:
            self._evaluator = Evaluator(network)

    def compute_scores(
        self,
        features: Matrix,
        *,
        ivector: Matrix | None = None,
        online_ivectors: Matrix | None = None,
        online_ivector_period: int = 0,
        chunking: Chunking | StreamChunking = DEFAULT_CHUNKING,
    ) -> Scores:
        """Returns the scores of `features`. A network may need `ivector` or `online_ivectors`, in float32.

        `chunking` applies only to networks, whose scores are computed on demand.
        """
        if self.load_error:
            raise KaldilatError(self.load_error)
        ivectors = self._validate_ivectors(ivector, online_ivectors, online_ivector_period)
        if self.gmms:
            return GmmScores(self.gmms, features)
        check_features(features, self.feature_dim, hint="are they the features that it was trained on?")
        period = 0 if online_ivectors is None else online_ivector_period
        compute_outputs = self._evaluator.bind_inputs(features, ivectors, period, chunking)
        shape = chunking.count_outputs(len(features)), self.transitions.num_pdfs
        if self._evaluator.selector.can_select:
            return SelectiveScores(compute_outputs, *shape)
        return StreamedScores(compute_outputs(()), *shape)

    @property
    def evaluator(self) -> Evaluator:
        """The network's evaluator, with `create_stream` and `step`."""
        if not self.network:
            raise KaldilatError(self.load_error or "the model has GMMs and no nnet3 network")
        return self._evaluator

    def check_chunking(self, chunking: Chunking | StreamChunking, filename: str) -> None:
        """Raises an error that names `filename` if the network cannot be streamed with `chunking`."""
        if isinstance(chunking, StreamChunking):
            try:
                self.evaluator.create_stream(chunking)
            except KaldilatError as error:
                raise error.with_context(filename) from None

    def check_ivector_options(self, *, single: bool, online: bool, period: int) -> None:
        """Raises unless the model accepts `single` or `online` i-vectors, before any utterance is read."""
        if single and online:
            raise KaldilatError("both kinds of i-vector were given; choose online ones or single ones")
        if self.ivector_dim and not (single or online):
            raise KaldilatError(
                f"the network needs i-vectors of {self.ivector_dim} dimensions, but none were given"
            )
        if (single or online) and not self.ivector_dim:
            raise KaldilatError("i-vectors were given, but the model takes none")
        if online and period < 1:
            name = format_parameter("online_ivector_period")
            raise KaldilatError(f"online i-vectors need {name}, the frames between two of them")

    def _validate_ivectors(self, single: Matrix | None, online: Matrix | None, period: int) -> Matrix | None:
        self.check_ivector_options(single=single is not None, online=online is not None, period=period)
        ivectors = online if single is None else single
        if ivectors is None:
            return None
        if len(ivectors) == 0:
            raise KaldilatError("the i-vector matrix has 0 rows, expected at least 1")
        rows = ivectors if single is None else memoryview(single).cast("B").cast("f", (1, len(single)))
        check_features(rows, self.ivector_dim, "i-vector", hint="are they from another extractor?")
        return rows


def read_acoustic_model(rxfilename: str, *, needs_network: bool = False) -> AcousticModel:
    """Reads a model that has GMMs or a network; with `needs_network`, only a network is accepted."""

    def read(source: Source) -> AcousticModel:
        model = parse_acoustic_model(source)
        if needs_network and model.gmms:
            raise FormatError(
                "this model has GMMs and no nnet3 network; gmm-latgen-faster decodes with those"
            )
        if model.load_error:
            raise FormatError(model.load_error)
        return model

    return read_file(rxfilename, read)


def contains_network(source: Source) -> bool:
    """Returns whether an nnet3 network follows the transition model, without reading the network."""
    parse_transition_model(ObjectReader(source))
    return source.read_token() == NETWORK_TOKEN


def parse_acoustic_model(source: Source) -> AcousticModel:
    """Parses a model. An unusable network only sets `load_error`, as lattices need just the transitions."""
    if NETWORK_TOKEN in source.peek(len(NETWORK_TOKEN) + 2):
        raise FormatError("this is a raw network with no transition model; nnet3-am-init adds one")
    reader = ObjectReader(source)
    transitions = parse_transition_model(reader)
    token = source.read_token()
    if token == GMMS_TOKEN:
        return AcousticModel(transitions, gmms=parse_gmms(reader, transitions))
    if token != NETWORK_TOKEN:
        kind = "an nnet2 network" if token == b"<Nnet>" else "something else" if token else "nothing"
        message = f"the model has no nnet3 network or GMMs: {kind} follows its transition model"
        return AcousticModel(transitions, load_error=message)
    try:
        network = parse_network(reader)
    except FormatError as error:
        return AcousticModel(transitions, load_error=str(error))
    if network.output_dim != transitions.num_pdfs:
        message = f"the network has {network.output_dim} outputs for {transitions.num_pdfs} pdfs"
        return AcousticModel(transitions, load_error=message)
    return AcousticModel(transitions, network=network)
