"""Choosing the serializer."""

import inspect
import sys
from importlib import import_module
from typing import Any

from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from ...protocol.code import Server, Setup
from ...protocol.refusal import Refusal
from . import inert


def choose_serializer(graph: Any, setup: Setup, encrypted: bool) -> Any:
    """Return the serializer of the graph's checkpointer, which knows its cipher and classes."""
    if graph is None:
        serde: Any = inert.InertSerializer()
    else:
        serde = getattr(graph.checkpointer, "serde", None) or configured_serializer(
            setup.python.server
        )
    if not encrypted or isinstance(serde, EncryptedSerializer):
        return serde
    try:
        mode = getattr(import_module("Crypto.Cipher.AES"), f"MODE_{setup.python.aes_mode}")
        return EncryptedSerializer.from_pycryptodome_aes(serde, mode=mode)
    except (ImportError, ValueError) as error:
        hint = "Install pycryptodome there." if isinstance(error, ImportError) else ""
        raise Refusal(
            f"The thread is encrypted, and {sys.executable} cannot read it: {error}.", hint
        ) from None


def configured_serializer(server: Server) -> JsonPlusSerializer:
    """Return the serializer of `langgraph.json`. It loads no pickle unless that says so."""
    known = inspect.signature(JsonPlusSerializer).parameters
    options: dict[str, Any] = {
        name: [tuple(each) for each in value] if isinstance(value, list) else value
        for name, value in (server.serde or {}).items()
        if name in known
    }
    return JsonPlusSerializer(**options)
