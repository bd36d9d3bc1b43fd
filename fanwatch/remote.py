"""Runs operations in the server that holds the store. `fanwatch.server.admin` is the other end."""

from typing import Self

import httpx
import msgspec
from pydantic_core import PydanticSerializationError

from fanwatch.address_file import ServerAddress
from fanwatch.errors import UserError
from fanwatch.operations.base import Operation, Result
from fanwatch.operations.messages import ROUTE, Done, Failed, Message, Step
from fanwatch.terminal import Progress

_decode_message = msgspec.json.Decoder(Message).decode


class RemoteSession:
    def __init__(self, address: ServerAddress) -> None:
        self._url = address.url
        self._client = httpx.Client(
            base_url=address.url,
            headers={"authorization": f"Bearer {address.admin_token}"},
            timeout=httpx.Timeout(None, connect=10),
            trust_env=False,  # a proxy must not see the token
        )

    def run(self, operation: Operation[Result], progress: Progress) -> Result:
        path = f"{ROUTE}/{type(operation).__name__}"
        try:
            request = operation.model_dump_json()
        except PydanticSerializationError:
            raise UserError("A path or name in this command is not valid UTF-8, which the server needs.") from None
        try:
            with self._client.stream("POST", path, content=request) as reply:
                if not reply.is_success:
                    raise UserError(f"The server at {self._url} refused the command with status {reply.status_code}.")
                for line in reply.iter_lines():
                    match _decode_message(line):
                        case Step(name, done, total):
                            progress(name, done, total)
                        case Done(result):
                            return operation.result_type().validate_json(result)
                        case Failed(message):
                            raise UserError(message)
        except httpx.TransportError as error:
            raise UserError(f"The server that holds the store, at {self._url}, did not answer: {error}") from None
        raise UserError(f"The server at {self._url} stopped before it had finished. Run the command again.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()
