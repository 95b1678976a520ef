"""A request as it is on the wire, and what the Broker's HTTP layer refuses before it looks at any row."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

Json = dict[str, Any]
MAX_BODY_BYTES = 8 * 2**20
MAX_PAYLOAD_BYTES = 256 * 2**10
CANNOT_ANSWER = "quiesce_cannot_answer"
GENERATION = "[1-9][0-9]{0,18}"
COMMON = ("protocolVersion", "requestId", "harnessSessionId", "runtimeSessionId")
_PREPARED = (*COMMON, "idempotencyKey", "turnId", "toolCallId", "requestDigest", "reference")
_REFERENCE = frozenset({"sessionId", "promptId", "callId", "argsDigest"})
_OF_A_SHELL = frozenset({"runtimeProtocol", "inputDigest"})
_OF_A_PROVIDER = frozenset({"capabilityDigest", "policyRevision", "invocationId"})
_RESERVED = _OF_A_SHELL | _OF_A_PROVIDER | {"dispatchMode", "payloadDigest", "publicationId", "executionCallId"}
_SHELL_TOOLS = ("run_shell_command", "monitor")
_DIGEST, _HEX = "sha256:[0-9a-f]{64}", "[0-9a-f]{64}"
_LIFECYCLE = ("x-qwen-lifecycle-operation-id", "x-qwen-lifecycle-claim-generation")


class Refusal(Exception):
    def __init__(self, status: int, code: str, message: str, details: Json | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.details = status, code, details

    def body(self) -> Json:
        retryable = self.status == 503 or self.code == "workspace_busy"
        body = {"error": str(self), "code": self.code, "retryable": retryable}
        return body | ({"details": self.details} if self.details else {})


def invalid(message: str, code: str = "runtime_broker_invalid_request") -> Refusal:
    return Refusal(400, code, message)


def no_route() -> Refusal:
    return Refusal(404, "runtime_broker_route_not_found", "There is no such route.")


def outside_the_model(reason: str) -> Refusal:
    """No Broker answers this. It is better than a guess."""
    return Refusal(501, CANNOT_ANSWER, f"The model has no answer to this request: {reason}.")


class HttpRequest(NamedTuple):
    method: str
    target: str
    """The path, with any query."""
    body: bytes | None = b""
    """None if it is over the limit."""
    headers: Mapping[str, str] = {}
    """By their names in lower case."""


def json_object(body: bytes | None) -> Json:
    if body is None:
        raise Refusal(413, "runtime_broker_request_too_large", "The body is over 8 MiB.")
    try:
        parsed = json.loads(body.decode(errors="replace"), parse_constant=int)  # int refuses NaN and Infinity.
    except (ValueError, RecursionError):
        parsed = None
    if not isinstance(parsed, dict):
        raise invalid("The body is not a JSON object.", "runtime_broker_invalid_json")
    return parsed


def fields_of(request: HttpRequest) -> Json:
    """Those of the body of a POST, or of the query of a GET."""
    if request.method != "GET":
        fields = json_object(request.body)
        if fields.get("protocolVersion") != 1 or fields["protocolVersion"] is True:
            raise Refusal(409, "runtime_broker_protocol_conflict", "protocolVersion must be 1.")
        return fields
    pairs = parse_qsl(request.target.partition("?")[2], keep_blank_values=True)
    if len(query := dict(pairs)) < len(pairs):
        raise invalid("The query has a field twice.")
    if not matches("[0-9]{1,18}", query.get("afterSeq", "0")):
        raise invalid("afterSeq must be a number that is not negative.")
    return query


def check_lifecycle(headers: Mapping[str, str]) -> None:
    operation, generation = map(headers.get, _LIFECYCLE)
    if (operation, generation) != (None, None) and not (operation and matches("[1-9][0-9]{0,17}", generation)):
        raise invalid("The lifecycle headers need an id and a generation.", "runtime_lifecycle_authority_invalid")


def matches(pattern: str, value: object) -> bool:
    return isinstance(value, str) and re.fullmatch(pattern, value) is not None


def text(fields: Json, name: str) -> str:
    if not matches("[^\0\ud800-\udfff]{1,512}", fields.get(name)):
        raise invalid(f"{name} must be a string of 1 to 512 characters.")
    return str(fields[name])


def session_id(fields: Json, name: str) -> str:
    found = text(fields, name)
    if not matches("[A-Za-z0-9._-]+", found) or ".." in found or found == ".":
        raise invalid(f"{name} may hold only letters, digits and ._- and no two dots in a row.")
    return found


def generation(fields: Json, name: str) -> int:
    if not matches(GENERATION, fields.get(name)):
        raise invalid(f"{name} must be a positive number, as a string.")
    return int(fields[name])


def member(fields: Json, name: str) -> Json:
    if not isinstance(found := fields.get(name), dict):
        raise invalid(f"{name} must be an object.")
    return found


def flag(fields: Json, name: str, in_query: bool) -> bool:
    spellings: tuple[object, object] = ("false", "true") if in_query else (False, True)
    if (value := fields.get(name, spellings[0])) not in spellings or type(value) is not type(spellings[0]):
        raise invalid(f"{name} must be true or false.")
    return bool(value == spellings[1])


def only(fields: Json, allowed: Iterable[str]) -> None:
    if others := sorted(fields.keys() - set(allowed)):
        raise invalid(f"This request may not have {others[0][:80]}.")


def camel_case(name: str) -> str:
    return re.sub("_(.)", lambda found: found[1].upper(), name)


def digest_of(payload: str) -> str:
    return "sha256:" + hashlib.sha256(payload.encode()).hexdigest()


def reservation(fields: Json, at_once: bool) -> Json:
    """What a prepare says of its call. `at_once` is for POST /executions, whose reference holds the call itself."""
    turn, call, digest = (text(fields, name) for name in ("turnId", "toolCallId", "requestDigest"))
    reference, published = member(fields, "reference"), "toolProtocol" in fields
    found: Json = {"reference": reference, "digest": digest, "atOnce": at_once}
    if published and (at_once or fields["toolProtocol"] != "v3"):
        raise invalid("toolProtocol must be v3, and only in a prepare.", "runtime_reference_invalid")
    if at_once:
        named = all(isinstance(reference.get(name), str) for name in _REFERENCE)
        if _RESERVED & reference.keys() or not named or reference["sessionId"] != fields["runtimeSessionId"]:
            raise invalid("The reference is not that of a call of this Runtime Session.", "runtime_reference_invalid")
        return found
    only(fields, (*_PREPARED, *("toolProtocol", "publicationId") * published))
    found |= {"publicationId": text(fields, "publicationId")} if published else {}
    same = {"sessionId": fields["runtimeSessionId"], "promptId": turn, "callId": call}
    same |= {} if published else {"argsDigest": digest}
    if differing := [name for name, value in same.items() if reference.get(name) != value]:
        raise Refusal(409, "runtime_reference_conflict", f"The reference has another {differing[0]} than the request.")
    if not _is_sound(reference, digest, found.get("publicationId")):
        raise invalid("The reference has a missing, unknown or malformed field.", "runtime_reference_invalid")
    return found


def _is_sound(reference: Json, digest: str, publication: str | None) -> bool:
    if is_provided(reference):
        return all(matches(".{1,512}", value) for value in reference.values())
    if reference.get("runtimeProtocol") == 3:
        fits = reference.keys() == _REFERENCE | _OF_A_SHELL and matches(_HEX, reference["inputDigest"])
        return fits and publication is None and matches(_DIGEST, digest)
    fits = reference.keys() == _REFERENCE and matches(_DIGEST, reference["argsDigest"]) and matches(_DIGEST, digest)
    return fits and (publication is None or matches("[a-z0-9_-]{1,128}", publication))


def is_provided(reference: Json) -> bool:
    """The worker's provider has prepared the call already, so its start carries no payload."""
    return reference.keys() == _REFERENCE | _OF_A_PROVIDER


def is_captured(reserved: Json) -> bool:
    """A Shell call, whose output goes to a publisher."""
    return "publicationId" in reserved or "runtimeProtocol" in reserved["reference"]


def check_start(fields: Json) -> None:
    only(fields, (*COMMON, *("payloadJson", "publicationId", "publicationToken") * ("payloadJson" in fields)))
    if not isinstance(fields.get("payloadJson", ""), str):
        raise invalid("payloadJson must be a string.", "runtime_payload_invalid")


def is_background(fields: Json, reserved: Json) -> bool:
    """Holds a start against its call's reservation, and says whether it starts a background process."""
    if reserved["atOnce"] or is_provided(reserved["reference"]) == ("payloadJson" in fields):
        raise Refusal(409, "runtime_execution_conflict", "The call was not reserved for this kind of start.")
    if "payloadJson" not in fields:
        return False
    _check_publication(fields, reserved.get("publicationId"))
    payload = fields["payloadJson"]
    if not matches("[^\ud800-\udfff]*", payload) or len(payload.encode()) > MAX_PAYLOAD_BYTES:
        raise invalid("payloadJson is over 256 KiB, or is not well-formed text.", "runtime_payload_invalid")
    if reserved["digest"] not in (None, digest_of(payload)):
        raise Refusal(409, "runtime_idempotency_conflict", "payloadJson does not have the digest that was prepared.")
    call = json_object(payload.encode())
    sound = call.keys() == {"toolName", "input"} and matches(".+", call["toolName"]) and isinstance(call["input"], dict)
    if not sound or (is_captured(reserved) and call["toolName"] not in _SHELL_TOOLS):
        raise invalid("payloadJson must hold toolName and input, of the prepared kind.", "runtime_payload_invalid")
    return is_captured(reserved) and (call["toolName"] == "monitor" or call["input"].get("is_background") is True)


def _check_publication(fields: Json, publication: str | None) -> None:
    grant = [isinstance(fields.get(name), str) for name in ("publicationId", "publicationToken")]
    if publication is None and any(grant):
        raise invalid("This call was prepared with no publication.", "runtime_reference_invalid")
    if publication is not None and not all(grant):
        raise Refusal(503, "runtime_execution_publication_required", "The start needs the publication's id and token.")
    if publication is not None and fields["publicationId"] != publication:
        raise Refusal(409, "runtime_execution_conflict", "The call was prepared with another publication.")
