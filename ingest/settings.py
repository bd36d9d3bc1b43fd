"""The `[ingest]` settings."""

from pydantic import BaseModel, ConfigDict, Field

MIB = 1024 * 1024


class IngestSettings(BaseModel):
    """Limits on what is received, and what is removed before it is stored."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    max_request_mib: int = Field(64, ge=1, le=1024, description="Largest request, before and after decompression.")
    max_queue_mib: int = Field(128, ge=1, description="Bytes of waiting requests beyond which senders get a 503.")
    mask_credentials: bool = Field(True, description="Mask credentials in headers and well-known key shapes.")
    keep_content: bool = Field(True, description="Keep prompts, completions, tool arguments and tool results.")

    @property
    def max_request_bytes(self) -> int:
        return self.max_request_mib * MIB
