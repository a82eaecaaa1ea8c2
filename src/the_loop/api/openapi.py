"""The API's OpenAPI description."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec

from the_loop import __version__, wire
from the_loop.api.endpoint import Endpoint

Schema = dict[str, Any]

_ACCESS = {
    "anyone": "Needs no token.",
    "operator": "Needs the operator's token.",
    "agent": "Needs an agent's token.",
    "either": "Needs the operator's token, or an agent's for its own item.",
}


def document(endpoints: Sequence[Endpoint]) -> Schema:
    used = (kind for endpoint in endpoints for kind in (endpoint.reply, endpoint.body))
    kinds = list(dict.fromkeys([wire.Failure, wire.Stored, *filter(None, used)]))
    found, components = msgspec.json.schema_components(kinds, ref_template="#/components/schemas/{name}")
    schemas = dict(zip(kinds, found, strict=True))
    paths: Schema = {}
    for endpoint in endpoints:
        paths.setdefault(wire.PREFIX + endpoint.path, {})[endpoint.method.lower()] = _operation(endpoint, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "the-loop", "version": __version__},
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _operation(endpoint: Endpoint, schemas: Mapping[Any, Schema]) -> Schema:
    def content(kind: object, media_type: str = "application/json") -> Schema:
        return {"content": {media_type: {"schema": schemas[kind]}}}

    responses = {"default": {"description": "Refused, with the cause and the next step.", **content(wire.Failure)}}
    if endpoint.reply:
        responses["200"] = {"description": "Done.", **content(endpoint.reply, endpoint.media_type)}
    if endpoint.method == "POST" and (endpoint.keyed or endpoint.query):
        responses["202"] = {"description": "Stored. Repeat the request for its answer.", **content(wire.Stored)}
    return {
        "operationId": endpoint.handler.__name__,
        "summary": endpoint.handler.__doc__,
        "description": _ACCESS[endpoint.access],
        "security": [] if endpoint.access == "anyone" else [{"token": []}],
        "parameters": list(_parameters(endpoint)),
        "responses": responses,
        **({"requestBody": {"required": True, **content(endpoint.body)}} if endpoint.body else {}),
    }


def _parameters(endpoint: Endpoint) -> Iterator[Schema]:
    for name, example in (("ref", "local:1"), ("worker", "one")):
        if f"{{{name}}}" in endpoint.path:
            yield {"name": name, "in": "path", "required": True, "schema": {"type": "string"}, "example": example}
    if endpoint.keyed:
        key = {"type": "string", "pattern": "^[!-~]{1,200}$"}
        yield {"name": "Idempotency-Key", "in": "header", "required": True, "schema": key}
    if endpoint.query:
        query = msgspec.json.schema(endpoint.query)["$defs"][endpoint.query.__name__]
        for name, schema in query["properties"].items():
            given = next((choice for choice in schema.get("anyOf", ()) if choice["type"] != "null"), schema)
            yield {"name": name, "in": "query", "required": name in query["required"], "schema": given}
