"""Write the tagged runs in sample_traces/ again, from the examples."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

EXAMPLES = Path(__file__).parent
SAMPLES = {
    "clean-run": ["review.py"],
    "hidden-refusal": ["research.py", "--bug"],
    "unread-workers": ["script_audit.py", "--bug"],
    "broken-cap": ["research.py", "--no-reserve"],
    "missed-file": ["review.py", "--bug"],
    "disclosed-gaps": ["script_audit.py"],
    "child-workflows": ["specialists.py", "--bug"],
}
SLOWDOWN = 100  # the scripted model answers in hundredths of a second, and a real one in seconds


def record(example: str, *flags: str) -> list[Any]:
    with TemporaryDirectory() as folder:
        out = Path(folder, "spans.jsonl")
        subprocess.run(
            [sys.executable, EXAMPLES / example, *flags, "--out", out], check=True, stdout=subprocess.DEVNULL
        )
        return [resource for line in out.read_text().splitlines() for resource in json.loads(line)["resourceSpans"]]


def tidy(resources: list[Any]) -> None:
    """Slow the run down, and cut the stack traces, which hold this machine's paths."""
    spans = [span for resource in resources for scope in resource["scopeSpans"] for span in scope["spans"]]
    events = [event for span in spans for event in span.get("events", ())]
    end = max(int(span["endTimeUnixNano"]) for span in spans)
    for timed in (*spans, *events):
        for key in timed.keys() & {"startTimeUnixNano", "endTimeUnixNano", "timeUnixNano"}:
            timed[key] = str(end - (end - int(timed[key])) * SLOWDOWN)
    for event in events:
        event["attributes"] = [each for each in event["attributes"] if each["key"] != "exception.stacktrace"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=EXAMPLES.parent / "sample_traces")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for name, command in SAMPLES.items():
        resources = record(*command)
        tidy(resources)
        path = folder / f"{name}.json"
        path.write_text(json.dumps({"resourceSpans": resources}, separators=(",", ":")) + "\n")
        print(path)


if __name__ == "__main__":
    main()
