"""Holds requests and replies to GitHub's published OpenAPI description and GraphQL schema."""

import hashlib
import json
import os
from functools import cache

from jsonschema import Draft4Validator
from jsonschema.exceptions import best_match

from tests.fakes.github.rest import ROUTES
from tests.scratch import NODE_MODULES

OPENAPI = NODE_MODULES / "@octokit/openapi/generated/api.github.com.json"
GRAPHQL = NODE_MODULES / "@octokit/graphql-schema/schema.graphql"
CACHE = NODE_MODULES / ".cache/the-loop"
PROSE = ("description", "example", "examples", "title", "discriminator")


def cached(source, subject, compute):
    """Reading either description takes seconds, so what is learnt from it is kept beside it."""
    stat = source.stat()
    path = CACHE / hashlib.sha256(f"{source.name} {stat.st_size} {stat.st_mtime} {subject}".encode()).hexdigest()
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps(compute()))
        draft.replace(path)
    return json.loads(path.read_text())


def prune():
    whole = json.loads(OPENAPI.read_text())

    def plain(node, names=False):
        """With references resolved, prose dropped and `nullable` spelt as JSON Schema spells it."""
        if isinstance(node, list):
            return [plain(entry) for entry in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            _, _, section, name = node["$ref"].split("/")
            return plain(whole["components"][section][name])
        kept = {
            key: plain(value, key == "properties" and not names)
            for key, value in node.items()
            if names or key not in PROSE
        }
        return {"anyOf": [kept, {"type": "null"}]} if not names and kept.pop("nullable", False) else kept

    return {f"{method} {path}": plain(whole["paths"][path][method.lower()]) for method, path, *_ in ROUTES}


@cache
def operations():
    return cached(OPENAPI, [route[:2] for route in ROUTES], prune)


def json_schema(part):
    return part.get("content", {}).get("application/json", {}).get("schema")


def mismatches(schema, value):
    if error := best_match(Draft4Validator(schema).iter_errors(value)):
        yield f"{error.json_path}: {error.message[:300]}"


def judge_request(method, template, query, body):
    operation = operations()[f"{method} {template}"]
    known = {entry["name"]: entry["schema"] for entry in operation.get("parameters", ()) if entry["in"] == "query"}
    for name, value in query.items():
        if name not in known:
            yield f"unknown parameter {name}"
        else:
            yield from mismatches(known[name], int(value) if known[name].get("type") == "integer" else value)
    if body is not None:
        schema = json_schema(operation["requestBody"])
        yield from mismatches(schema, body)
        yield from (f"unknown field {name}" for name in body if name not in fields(schema))


def fields(schema):
    alternatives = [*schema.get("anyOf", ()), *schema.get("oneOf", ())]
    return {*schema.get("properties", ()), *(name for other in alternatives for name in fields(other))}


def judge_reply(method, template, status, body):
    """The description leaves out most failures, so only a success has to be listed."""
    response = operations()[f"{method} {template}"]["responses"].get(str(status))
    if response is None and status < 300:
        yield f"status {status} is not described"
    if response and (schema := json_schema(response)):
        yield from mismatches(schema, body)


@cache
def graphql_schema():
    from graphql import build_schema

    return build_schema(GRAPHQL.read_text(), assume_valid=True)


@cache
def judge_query(query):
    def errors():
        from graphql import parse, validate

        return [error.message for error in validate(graphql_schema(), parse(query))]

    return cached(GRAPHQL, query, errors)
