"""Serving. Only the client's side is imported here, so that it needs no torch."""

from .client import Client
from .messages import Candidate, Delta, Options, Reply, RequestError, ServerError

__all__ = ["Candidate", "Client", "Delta", "Options", "Reply", "RequestError", "ServerError"]
