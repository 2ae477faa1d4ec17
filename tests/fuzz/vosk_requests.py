"""Targets for Vosk's phrase lists and the text messages of its server."""

import functools

from kaldilat.core.text import to_text
from kaldilat.formats.vosk_requests import parse_message, parse_phrase_list
from kaldilat.pipelines.recognize.kaldi_model import KaldiModel
from kaldilat.pipelines.recognize.speech_model import SearchOptions
from kaldilat.pipelines.serve.conversation import Conversation
from kaldilat.pipelines.serve.options import ServerOptions
from kaldilat.pipelines.stream.model import StreamModel
from kaldilat.pipelines.stream.session import advance_sessions
from kaldilat.pipelines.vosk.model import VoskModel
from kaldilat.recipe.model_dir.layout import ModelOptions
from tests.support.shell import DEMO

MESSAGES = [
    b'{"config" : {"sample_rate" : 16000.0, "words" : 0, "max_alternatives" : "3"}}',
    rb'{"config": {"phrase_list": ["to vienna", "<unk>", "\u00e9 \ud83d"], "sample_rate": 8e3}}',
    b'{"eof" : 1}',
    b'{"reset" : 1}',
]


@functools.cache
def load_model():
    return VoskModel(StreamModel(KaldiModel(str(DEMO), SearchOptions(max_active=50), ModelOptions())))


def check_message(data):
    parse_message(text := to_text(data))
    return text


def exchange_messages(text):
    conversation = Conversation(load_model(), ServerOptions(), lambda: False)
    for message in (text, bytes(501), text):
        for session in conversation.process_message(message):
            advance_sessions([session], max_steps=1)
    conversation.close()


VOSK_TARGETS = {
    "vosk-message": (MESSAGES, check_message, [exchange_messages]),
    "vosk-phrases": (
        [b'["i need six seats", "to vienna", "<unk>"]', rb'["", "#0 <eps> <s>", "\"\\\u0000 the"]'],
        lambda data: parse_phrase_list(to_text(data)),
        [lambda phrases: load_model().select_graph(phrases)],
    ),
}
