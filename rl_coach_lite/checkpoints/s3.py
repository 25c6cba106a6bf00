"""A data store on S3, or on any compatible server, configured in the standard AWS way."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from rl_coach_lite.core.errors import FormatError, InputError, StoreError, without_secrets

_HINTS = {
    "NoSuchBucket": "the bucket does not exist",
    "InvalidAccessKeyId": "the access key is not known",
    "SignatureDoesNotMatch": "the secret key is wrong",
    "AccessDenied": "these credentials may not list, read and write there",
}


class S3Store:
    def __init__(self, url: str) -> None:
        self._bucket, _, prefix = url.partition("://")[2].partition("/")
        if not re.fullmatch(r"[\w.-]+", self._bucket):
            # The address is not repeated: it may hold a key.
            raise InputError(
                "An S3 store is s3://bucket/prefix. Keys go in the standard AWS configuration, "
                "and a server's address in AWS_ENDPOINT_URL."
            )
        parts = [part for part in prefix.split("/") if part]
        if {".", ".."} & set(parts):
            raise InputError(f"The prefix of {url} may not hold '.' or '..'.")
        self._prefix = "".join(f"{part}/" for part in parts)
        self.url = "/".join([f"s3://{self._bucket}", *parts])
        config = Config(
            connect_timeout=4,
            read_timeout=5,
            retries={"total_max_attempts": 2, "mode": "standard"},
            # The newer default checksums break several compatible servers; parts are hashed anyway.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        try:
            self._client = boto3.Session().client("s3", config=config)
        except (BotoCoreError, ValueError) as error:
            raise InputError(
                without_secrets(f"The AWS configuration is not valid: {error}")
            ) from None

    def put(self, key: str, data: bytes) -> None:
        with self._errors():
            self._client.put_object(Bucket=self._bucket, Key=self._prefix + key, Body=data)

    def create(self, key: str) -> bool:
        with self._errors():
            try:
                self._client.put_object(
                    Bucket=self._bucket, Key=self._prefix + key, Body=b"", IfNoneMatch="*"
                )
            except ClientError as error:
                if error.response["ResponseMetadata"]["HTTPStatusCode"] in (409, 412):
                    return False
                raise
        return True

    def get(self, key: str, limit: int) -> bytes:
        with self._errors():
            try:
                reply = self._client.get_object(Bucket=self._bucket, Key=self._prefix + key)
            except self._client.exceptions.NoSuchKey:
                raise FormatError(f"{key} is missing") from None
            with closing(reply["Body"]) as body:
                if reply["ContentLength"] > limit:
                    raise FormatError(f"{key} is larger than the {limit} bytes that it may have")
                return body.read()

    def names(self, folder: str) -> list[str]:
        return self._list(folder, "Contents", "Key")

    def folders(self) -> list[str]:
        """The names of those directly in the store, sorted."""
        return [name.removesuffix("/") for name in self._list("", "CommonPrefixes", "Prefix")]

    def delete(self, key: str) -> None:
        with self._errors():
            self._client.delete_object(Bucket=self._bucket, Key=self._prefix + key)

    def _list(self, folder: str, section: str, field: str) -> list[str]:
        prefix = f"{self._prefix}{folder}/" if folder else self._prefix
        with self._errors():
            pages = self._client.get_paginator("list_objects_v2").paginate(
                Bucket=self._bucket, Prefix=prefix, Delimiter="/"
            )
            keys = [item[field] for page in pages for item in page.get(section, [])]
        return sorted(key.removeprefix(prefix) for key in keys if key != prefix)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, ClientError) as error:
            reason = str(error)
            if isinstance(error, ClientError):
                code = error.response.get("Error", {}).get("Code", "")
                reason = f"{_HINTS.get(code, 'the server refused')} ({code})"
            endpoint = self._client.meta.endpoint_url
            raise StoreError(
                without_secrets(f"{self.url} at {endpoint} cannot be used: {reason}.")
            ) from None
