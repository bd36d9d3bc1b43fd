# Sourced by the other scripts: finds or fetches uv, and installs the locked versions into .venv.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
bin="$root/.venv/bin"

uv=$(command -v uv || echo "$root/.tools/bin/uv")
if [ ! -x "$uv" ]; then
  python3 -m venv "$root/.tools"
  "$root/.tools/bin/pip" install --quiet uv
fi

install_project() {
  (
    cd "$root"
    [ -x "$bin/python" ] || "$uv" venv --quiet
    "$uv" pip install --quiet --python "$bin/python" --compile-bytecode --constraints requirements.lock --editable . "$@"
  )
}
