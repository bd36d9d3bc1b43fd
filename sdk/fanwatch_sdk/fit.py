"""The fit test: whether a task should fan out at all."""

from dataclasses import asdict, dataclass

from fanwatch_sdk.errors import KeepOneAgent

_OBJECTIONS = {
    "independent": "the slices cannot return alone",
    "discovered": "the slices were known without a lead to find them",
    "exceeds_window": "one context can hold the evidence",
    "provable": "no separate read can prove the end",
}


@dataclass(frozen=True, kw_only=True)
class Fit:
    """Four answers. A run dispatches workers only if all are true."""

    independent: bool  # each slice can return alone
    discovered: bool  # the lead had to find the slices
    exceeds_window: bool  # one context cannot hold the evidence
    provable: bool  # a separate read can prove the end

    def __post_init__(self) -> None:
        for question, answer in asdict(self).items():
            if not isinstance(answer, bool):
                raise TypeError(f"Fit.{question} must be True or False, not {answer!r}.")

    @property
    def objections(self) -> list[str]:
        return [f"{text} ({question}=False)" for question, text in _OBJECTIONS.items() if not getattr(self, question)]

    def check(self) -> None:
        if objections := self.objections:
            raise KeepOneAgent(f"Keep one agent: {'; '.join(objections)}.")
