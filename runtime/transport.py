"""The one place that opens a gRPC channel or server. Everything is mutual TLS under the testbed's authority."""

from collections.abc import Callable, Container, Mapping
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from edgeledger.runtime.identity import Identity

MAX_MESSAGE_BYTES = 256 << 20

_COMMON = (
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.max_send_message_length", MAX_MESSAGE_BYTES),
    ("grpc.http2.max_pings_without_data", 0),
    # Probing for bandwidth answers nearly every small message with a ping, so the window is fixed and wide instead.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 4 << 20),
)
_KEEPALIVE = (("grpc.keepalive_time_ms", 30_000), ("grpc.keepalive_timeout_ms", 60_000))
_CLIENT = (
    # The default backoff grows to two minutes, which makes a restarted node look dead.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 250),
    ("grpc.dns_min_time_between_resolutions_ms", 500),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_retries", 0),
    ("grpc.enable_http_proxy", 0),
    # A refusal's reason travels as metadata, so past the default 8 KiB an error about its size would hide it.
    ("grpc.max_metadata_size", 16 << 20),
)
_SERVER = (
    # Otherwise a second server silently shares the port.
    ("grpc.so_reuseport", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
)


def _keepalive(identity: Identity) -> tuple[tuple[str, int], ...]:
    """On loopback a dead peer's connections close at once, and pings on thousands of them would only load the host."""
    return () if all(each.address.startswith("127.0.0.1:") for each in identity.members.values()) else _KEEPALIVE


def open_channel(identity: Identity, peer: str, address: str | None = None) -> grpc.aio.Channel:
    """A channel that accepts only `peer`'s certificate. `address` replaces the one that members use."""
    credentials = grpc.ssl_channel_credentials(identity.authority, identity.private_key, identity.certificate)
    options = (*_COMMON, *_CLIENT, *_keepalive(identity), ("grpc.ssl_target_name_override", peer))
    return grpc.aio.secure_channel(address or identity.members[peer].address, credentials, options)


async def is_serving(identity: Identity, peer: str, address: str | None = None, timeout_s: float = 2.0) -> bool:
    """Whether `peer` passes the standard health check within the timeout, which includes waiting for its port."""
    async with open_channel(identity, peer, address) as channel:
        try:
            reply = await health_pb2_grpc.HealthStub(channel).Check(
                health_pb2.HealthCheckRequest(), timeout=timeout_s, wait_for_ready=True
            )
        except grpc.aio.AioRpcError:
            return False
    return bool(reply.status == health_pb2.HealthCheckResponse.SERVING)


async def serve(
    identity: Identity, listen: str, services: Mapping[str, Callable[[grpc.aio.Server], None]]
) -> grpc.aio.Server:
    """Start a server with health checking and reflection. `services` maps a full name to what adds that service."""
    server = grpc.aio.server(options=(*_COMMON, *_SERVER, *_keepalive(identity)))
    for add in services.values():
        add(server)
    checker = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(checker, server)
    for name in services:
        await checker.set(name, health_pb2.HealthCheckResponse.SERVING)
    reflection.enable_server_reflection([*services, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    credentials = grpc.ssl_server_credentials(
        [(identity.private_key, identity.certificate)], identity.authority, require_client_auth=True
    )
    server.add_secure_port(listen, credentials)
    await server.start()
    return server


async def admit(context: grpc.aio.ServicerContext[Any, Any], allowed: Container[str]) -> str:
    """The name in the caller's certificate. The call is refused unless that name is allowed."""
    (name,) = (value.decode() for value in context.auth_context()["x509_common_name"])
    if name not in allowed:
        await context.abort(grpc.StatusCode.PERMISSION_DENIED, f"{name} may not call this method")
    return name
