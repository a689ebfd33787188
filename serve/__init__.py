"""Serving. Only the client's side is imported here, so that it needs no torch."""

from ..geometry.results import Grasp, Joint, Measurements, Part
from .client.aio import AsyncClient
from .client.blocking import Client
from .errors import AuthenticationError, BusyError, HandleExpiredError, RequestError, ServerError
from .messages import Candidate, Delta, Handle, ModelInfo, Observation, Options, Reply, Usage

__all__ = [
    "AsyncClient",
    "AuthenticationError",
    "BusyError",
    "Candidate",
    "Client",
    "Delta",
    "Grasp",
    "Handle",
    "HandleExpiredError",
    "Joint",
    "Measurements",
    "ModelInfo",
    "Observation",
    "Options",
    "Part",
    "Reply",
    "RequestError",
    "ServerError",
    "Usage",
]
