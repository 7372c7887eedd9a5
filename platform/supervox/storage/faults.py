"""The one place where a fault of storage is judged: retried if it may pass, and otherwise told plainly.

Drivers raise what they like, and some report a dead server as a missing file. So the whole chain
of causes is searched for an HTTP status or a broken connection.
"""

import errno
import logging
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from http import HTTPStatus
from typing import Any

import tenacity

from supervox.errors import SupervoxError

PATIENCE_SECONDS = 180.0

answered: set[str] = set()
"""The servers and buckets that have been reached. One that never was gets no patience."""

_FIRST_TRIES = 3
_NOTICE_SECONDS = 10
_PASSING_STATUSES = {408, 429, 500, 502, 503, 504}
_PASSING_CODES = {"RequestTimeout", "SlowDown", "IncompleteBody", "BadDigest", "XAmzContentSHA256Mismatch"}
_PASSING_NUMBERS = {
    errno.ESTALE, errno.EAGAIN, errno.EMFILE, errno.ENFILE, errno.ENOTCONN, errno.EHOSTDOWN, errno.EHOSTUNREACH,
    errno.ENETDOWN, errno.ENETUNREACH,
}  # fmt: skip
# By name, since no driver need be installed.
_BROKEN = re.compile("Connection|Timeout|Payload|IncompleteRead|HTTPClientError|ResponseParser|ChecksumError|gaierror")
_OF_ONE_FILE = FileNotFoundError, IsADirectoryError, NotADirectoryError

_noticed: dict[str, float] = {}
_given_up: dict[str, float] = {}


class StorageError(SupervoxError):
    """Storage is out of reach or refuses us. That says nothing of any file in it."""


class DeniedError(StorageError):
    """The credentials do not allow a request."""


def patiently[T](request: Callable[[], T], origin: str, name: object, secrets: Iterable[object] = ()) -> T:
    """Make a request that may safely be repeated. `origin` is its server or bucket, and empty for a disk.

    Raises OSError for a fault of the one file, and StorageError for all else.
    """
    began = time.monotonic()
    try:
        try:
            return request()  # most succeed, and tenacity would add 14 microseconds to each
        except Exception as error:
            if not _may_pass(error):
                raise
        return _retrying(origin)(request)
    except SupervoxError:
        raise
    except Exception as error:
        raise _judge(error, origin, name, secrets, time.monotonic() - began) from None


def stop_waiting() -> None:
    """End the retries of other threads, which Ctrl-C does not reach."""
    _given_up.update(dict.fromkeys(answered.copy(), time.monotonic()))


def cause(error: OSError) -> str:
    """What went wrong with a file, without its location."""
    return "no such file" if isinstance(error, FileNotFoundError) else (error.strerror or type(error).__name__).lower()


def _retrying(origin: str) -> tenacity.Retrying:
    def stop(state: tenacity.RetryCallState) -> bool:
        error = state.outcome and state.outcome.exception()
        waited = state.seconds_since_start or 0
        if origin and origin not in answered and error and not _status(error):
            return state.attempt_number >= _FIRST_TRIES
        if waited > PATIENCE_SECONDS:
            _given_up[origin] = time.monotonic()
            return True
        if waited > _NOTICE_SECONDS and not _lately(_noticed, origin, PATIENCE_SECONDS):
            _noticed[origin] = time.monotonic()
            logging.getLogger("supervox").warning("Waiting for %s, which is failing", origin or "a disk")
        return _lately(_given_up, origin, PATIENCE_SECONDS / 10)  # requests queued behind do not wait anew

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(_may_pass),
        wait=tenacity.wait_random_exponential(0.1, max=5),
        stop=stop,
        reraise=True,
    )


def _lately(times: dict[str, float], origin: str, seconds: float) -> bool:
    return origin in times and time.monotonic() - times[origin] < seconds


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, SupervoxError):
        return False
    if status := _status(error):
        return status in _PASSING_STATUSES or _code(error) in _PASSING_CODES
    return any(
        getattr(link, "errno", None) in _PASSING_NUMBERS
        or any(_BROKEN.search(kind.__name__) for kind in type(link).__mro__)
        for link in _chain(error)
    )


def _judge(error: Exception, origin: str, name: object, secrets: Iterable[object], waited: float) -> Exception:
    status = _status(error)
    phrase = HTTPStatus(status).phrase if status in HTTPStatus else ""
    detail = f"HTTP {status} {_code(error) or phrase}".strip() if status else _scrubbed([*_chain(error)][-1], secrets)
    if _may_pass(error):
        if origin and origin not in answered and not status:
            return StorageError(f"Cannot reach {name} ({detail}). Check the address, the endpoint and the network")
        return StorageError(
            f"Gave up on {name} after {waited:.0f} s ({detail}). Finished work is stored; run again when it is back"
        )
    if _code(error) == "NoSuchBucket":
        return StorageError(f"Cannot use {name}: there is no such bucket. Check its name and the endpoint")
    if status in (404, 410):
        return FileNotFoundError(errno.ENOENT, "no such file")
    if isinstance(error, OSError) and not status and (not origin or isinstance(error, _OF_ONE_FILE)):
        return error if not origin else type(error)(error.errno, error.strerror)  # a driver's text may hold the URL
    if status in (401, 403) or isinstance(error, PermissionError) or re.search("Credential|Token|Profile", detail):
        return DeniedError(
            f"Access to {name} is denied ({detail}). Check the credentials in the environment or profile"
        )
    return StorageError(f"Cannot use {name} ({detail})")


def _chain(error: object) -> Iterator[BaseException]:
    while isinstance(error, BaseException):
        yield error
        error = error.__cause__ or vars(error).get("kwargs", {}).get("error")  # where botocore keeps it


def _responses(error: BaseException) -> Iterator[dict[str, Any]]:
    return (link.response for link in _chain(error) if hasattr(link, "response") and isinstance(link.response, dict))


def _status(error: BaseException) -> int:
    found = [
        *(response.get("ResponseMetadata", {}).get("HTTPStatusCode") for response in _responses(error)),
        *(vars(link).get(name) for link in _chain(error) for name in ("status", "status_code", "code")),
    ]
    return next((status for status in found if isinstance(status, int) and 300 <= status < 600), 0)


def _code(error: BaseException) -> str:
    """S3's name for the fault. Its message is left out, as it may quote a key or a signature."""
    codes = (str(response.get("Error", {}).get("Code")) for response in _responses(error))
    return next((code for code in codes if code.isalpha() and code != "None"), "")


def _scrubbed(error: BaseException, secrets: Iterable[object]) -> str:
    if isinstance(error, OSError) and error.errno and error.errno in errno.errorcode:
        return os.strerror(error.errno).lower()
    text = re.sub(r"\w+://\S+", "...", str(error).partition("\n")[0])
    exported = (value for name, value in os.environ.items() if re.search("KEY|SECRET|TOKEN|PASS", name))
    for secret in sorted(map(str, (*secrets, *exported)), key=len, reverse=True):
        text = text.replace(secret, "...") if len(secret) > 5 else text
    return f"{type(error).__name__}: {text}".removesuffix(": ")
