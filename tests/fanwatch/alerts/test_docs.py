import json
import re
from pathlib import Path

import pytest

from fanwatch.alerts.destinations import open_destinations
from fanwatch.alerts.message import Message
from fanwatch.alerts.rules import Signal
from fanwatch.config import load_settings

pytestmark = pytest.mark.filterwarnings("ignore:'imghdr' is deprecated")  # apprise imports it

PAGE = (Path(__file__).parents[3] / "docs/alerts.md").read_text()


def examples(language):
    return re.findall(f"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_the_example_settings_load_and_a_variable_can_supply_an_address(tmp_path, monkeypatch):
    (tmp_path / "fanwatch.toml").write_text("\n".join(examples("toml")))
    monkeypatch.setenv("FANWATCH_ALERTS__DESTINATIONS__TEAM__URL", "https://example.com/hook")
    opened = open_destinations(load_settings(tmp_path / "fanwatch.toml"))
    kinds = {name: type(destination).__name__ for name, destination in opened.items()}
    assert kinds == {"team": "Webhook", "oncall": "PagerDuty", "finance": "Channel", "audit-log": "Webhook"}


def test_every_field_and_signal_is_described():
    assert list(json.loads(examples("json")[0])) == list(Message.model_fields)
    assert [signal for signal in Signal if f"`{signal}`" not in PAGE] == []
