"""Coverage-guided fuzzing of the decoders, the file readers and the scrubber.

    python -m fuzz.decoders CORPUS_FOLDER -max_total_time=600

Run it from the project's root, with the `fuzz` dependency group installed. Other arguments go to libFuzzer.
"""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["ingest"]):
    from tests.ingest.any_input import check_any_input, seeds


def main() -> None:
    corpus = Path(sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    for name, data in seeds().items():
        (corpus / name).write_bytes(data)
    atheris.Setup([*sys.argv, f"-artifact_prefix={corpus}/", "-max_len=8192", "-timeout=60"], check_any_input)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
