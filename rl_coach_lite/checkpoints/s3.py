"""A data store on S3, or on any compatible server, configured in the standard AWS way."""

import logging
import os
import re
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

import boto3
import botocore.session
from botocore import exceptions as aws
from botocore.config import Config
from botocore.parsers import ResponseParserError

from rl_coach_lite.checkpoints.stores import StoreOutageError
from rl_coach_lite.core.errors import FormatError, InputError, StoreError, without_secrets

log = logging.getLogger(__name__)
T = TypeVar("T")

# Seconds of outage that a request waits out. Once a run has begun, its uploader does the waiting.
PATIENCE = 20.0
PATIENCE_IN_A_RUN = 2.0
LONGEST_PAUSE = 2.0  # seconds between two tries
MOST_FRUITLESS_CUTS = 5  # downloads of one object that are cut before they bring a new byte
READ_BYTES = 2**16

# These apply where the user's AWS configuration says nothing. The default checksums break several
# compatible servers, and a checkpoint's parts are hashed anyway.
_DEFAULTS = {
    "max_attempts": 2,
    "retry_mode": "standard",
    "request_checksum_calculation": "when_required",
    "response_checksum_validation": "when_required",
}
_HINTS = {
    "NoSuchBucket": "the bucket does not exist",
    "InvalidAccessKeyId": "the access key is not known",
    "SignatureDoesNotMatch": "the secret key is wrong",
    "AccessDenied": "these credentials may not list, read and write there",
    "ExpiredToken": "the credentials have expired",
}
_PASSING_CODES = {"ExpiredToken", "TokenRefreshRequired", "RequestTimeout", "Throttling"}
_PASSING_STATUSES = {408, 409, 429}
_WRONG_SETTINGS = (
    aws.NoCredentialsError,
    aws.PartialCredentialsError,
    aws.ParamValidationError,
    aws.EndpointProviderError,
)
_CUT_DOWNLOAD = (aws.IncompleteReadError, aws.HTTPClientError)
# A refresh of credentials raises RuntimeError or ValueError if it brings nothing usable.
_FAILURES = (aws.BotoCoreError, aws.ClientError, ResponseParserError, RuntimeError, ValueError)


class S3Store:
    """A `DataStore` under a prefix of an S3 bucket.

    A failure that may pass by itself raises `StoreOutageError`, and any other `StoreError`.

    Args:
        url: `s3://bucket/prefix`.
    """

    def __init__(self, url: str) -> None:
        self._bucket, _, prefix = url.partition("://")[2].partition("/")
        if not re.fullmatch(r"[\w.-]+", self._bucket):
            # The address is not repeated: it may hold a key.
            raise InputError(
                "An S3 store is s3://bucket/prefix. Keys go in the standard AWS configuration, "
                "and a server's address in AWS_ENDPOINT_URL."
            )
        folders = [folder for folder in prefix.split("/") if folder]
        if "." in folders or ".." in folders:
            raise InputError(f"The prefix of {url} may not hold '.' or '..'.")
        self.url = "/".join([f"s3://{self._bucket}", *folders])
        self._prefix = "".join(f"{folder}/" for folder in folders)
        self._run_has_begun = False
        self._reload_credentials = False
        try:
            self._connect()
        except aws.CredentialRetrievalError as error:
            raise StoreOutageError(without_secrets(f"{self.url} cannot be used: {error}")) from None
        except (aws.BotoCoreError, ValueError) as error:
            problem = without_secrets(f"The AWS configuration is not valid: {error}")
            raise InputError(problem) from None

    def put(self, key: str, data: bytes) -> None:
        """Stores an object, whole or not at all."""
        self._request(lambda: self._client.put_object(**self._place(key), Body=data))

    def create(self, key: str) -> bool:
        """Makes an empty object. Returns False if it exists."""

        def create_once() -> bool:
            try:
                self._client.put_object(**self._place(key), Body=b"", IfNoneMatch="*")
            except aws.ClientError as error:
                if _http_status(error) in (409, 412):
                    return False
                raise
            return True

        created = self._request(create_once)
        self._run_has_begun |= created  # a run creates one object, to become the store's writer
        return created

    def get(self, key: str, limit: int) -> bytes:
        """Reads an object of at most `limit` bytes."""
        return self._request(lambda: self._download(key, limit), PATIENCE)

    def names(self, folder: str) -> list[str]:
        """The names of the objects directly in `folder`, sorted."""
        return self._list(folder, "Contents", "Key")

    def folders(self) -> list[str]:
        """The names of the folders directly in the store, sorted."""
        return [name.removesuffix("/") for name in self._list("", "CommonPrefixes", "Prefix")]

    def all_keys(self) -> list[str]:
        """The keys of the objects in the store and in all its folders, sorted."""
        return self._list("", "Contents", "Key", delimiter="")

    def download(self, key: str, path: Path) -> None:
        """Copies an object to a file, without holding it in memory."""
        path.parent.mkdir(parents=True, exist_ok=True)
        self._request(lambda: self._client.download_file(**self._place(key), Filename=str(path)))

    def delete(self, key: str) -> None:
        """Removes an object, if it exists."""
        self._request(lambda: self._client.delete_object(**self._place(key)))

    def written_at(self, key: str) -> float:
        """A time no earlier than an object's last write, in seconds since the epoch."""
        reply = self._request(lambda: self._client.head_object(**self._place(key)))
        return float(reply["LastModified"].timestamp()) + 1  # S3 rounds down to seconds

    def _connect(self) -> None:
        """Makes a client, which reads the AWS configuration and credentials afresh."""
        session = botocore.session.get_session()
        profile = session.get_scoped_config()
        unset = [
            name
            for name in _DEFAULTS
            if name not in profile and f"AWS_{name.upper()}" not in os.environ
        ]
        for name in unset:
            session.set_config_variable(name, _DEFAULTS[name])
        self._user_limits_attempts = "max_attempts" not in unset
        config = Config(connect_timeout=4, read_timeout=5)
        self._client = boto3.Session(botocore_session=session).client("s3", config=config)

    def _place(self, key: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + key}

    def _list(self, folder: str, section: str, field: str, delimiter: str = "/") -> list[str]:
        prefix = f"{self._prefix}{folder}/" if folder else self._prefix

        def list_keys() -> list[str]:
            paginator = self._client.get_paginator("list_objects_v2")
            pages = paginator.paginate(Bucket=self._bucket, Prefix=prefix, Delimiter=delimiter)
            return [item[field] for page in pages for item in page.get(section, [])]

        return sorted(key.removeprefix(prefix) for key in self._request(list_keys) if key != prefix)

    def _download(self, key: str, limit: int) -> bytes:
        """Reads an object. If its body is cut, which boto3 does not retry, asks for the rest."""
        data = bytearray()
        version = None
        fruitless_cuts = 0
        while True:
            reply = self._open(key, len(data))
            with closing(reply["Body"]) as body:
                if data and reply.get("ETag") != version:
                    data.clear()  # the object was replaced meanwhile
                    continue
                if "ContentRange" not in reply:
                    data.clear()
                version = reply.get("ETag")
                size_before = len(data)
                if size_before + reply["ContentLength"] > limit:
                    raise FormatError(f"{key} is larger than the {limit} bytes that it may have")
                try:
                    for piece in body.iter_chunks(READ_BYTES):
                        data += piece
                    return bytes(data)
                except _CUT_DOWNLOAD:
                    if size_before == 0 or len(data) == size_before:
                        fruitless_cuts += 1
                    if fruitless_cuts >= MOST_FRUITLESS_CUTS:
                        raise

    def _open(self, key: str, start: int) -> Any:
        """The reply to a request for an object's bytes from `start` on."""
        options = self._place(key)
        if start:
            options["Range"] = f"bytes={start}-"
        try:
            return self._client.get_object(**options)
        except aws.ClientError as error:
            if _code(error) == "NoSuchKey":
                raise FormatError(f"{key} is missing") from None
            raise

    def _request(self, action: Callable[[], T], patience: float | None = None) -> T:
        """Calls `action`, and again during `patience` seconds of outage."""
        if patience is None:
            patience = PATIENCE_IN_A_RUN if self._run_has_begun else PATIENCE
        deadline = time.monotonic() + patience
        pause = 0.1
        announced = False
        while True:
            try:
                if self._reload_credentials:
                    self._connect()
                    self._reload_credentials = False
                return action()
            except _FAILURES as error:
                # Someone may renew the credentials where they came from.
                self._reload_credentials = _may_be_credentials(error)
                endpoint = self._client.meta.endpoint_url
                problem = without_secrets(
                    f"{self.url} at {endpoint} cannot be used: {_reason(error)}."
                )
                if not _may_pass(error):
                    raise StoreError(problem) from None
                if self._user_limits_attempts or time.monotonic() + pause > deadline:
                    raise StoreOutageError(problem) from None
            if not (announced or self._run_has_begun):
                log.warning("%s Trying again for up to %.0f seconds.", problem, patience)
                announced = True
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE)


def _code(error: aws.ClientError) -> str:
    return str(error.response.get("Error", {}).get("Code", ""))


def _http_status(error: aws.ClientError) -> int:
    return int(error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0))


def _reason(error: Exception) -> str:
    """Why a request failed, in the server's own words if it answered."""
    if not isinstance(error, aws.ClientError):
        return str(error).strip().rstrip(".")
    code = _code(error)
    said = error.response.get("Error", {}).get("Message") or "no reason given"
    hint = _HINTS.get(code, "the server refused")
    return f"{hint} ({code}: {said.strip().rstrip('.')})"


def _may_pass(error: Exception) -> bool:
    """Whether the same request may succeed later without a change of settings."""
    if isinstance(error, aws.ClientError):
        status = _http_status(error)
        is_server_error = status >= 500 and status != 501  # 501: it lacks the feature
        return is_server_error or status in _PASSING_STATUSES or _code(error) in _PASSING_CODES
    if isinstance(error, aws.SSLError):
        return "CERTIFICATE_VERIFY_FAILED" not in str(error)
    return not isinstance(error, _WRONG_SETTINGS)


def _may_be_credentials(error: Exception) -> bool:
    if isinstance(error, aws.ClientError):
        return _http_status(error) in (400, 401, 403)
    return not isinstance(error, aws.ConnectionError | aws.HTTPClientError)
