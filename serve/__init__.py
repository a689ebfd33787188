"""Serving. Only the client's side is imported here, so that it needs no torch."""

from .client.aio import AsyncClient
from .client.blocking import Client
from .errors import AuthenticationError, BusyError, HandleExpiredError, RequestError, ServerError
from .messages import Candidate, Delta, Handle, ModelInfo, Observation, Options, Part, Reply, Usage

__all__ = [
    "AsyncClient",
    "AuthenticationError",
    "BusyError",
    "Candidate",
    "Client",
    "Delta",
    "Handle",
    "HandleExpiredError",
    "ModelInfo",
    "Observation",
    "Options",
    "Part",
    "Reply",
    "RequestError",
    "ServerError",
    "Usage",
]
