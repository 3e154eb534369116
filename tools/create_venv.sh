#!/bin/sh
# Usage: create_venv.sh DIRECTORY [PYTHON]
# Create an empty virtual environment. PYTHON is an interpreter or a version; the default is .python-version.
# A version that is not on PATH is supplied by uv.
set -eu
tools="$(dirname "$0")"
directory="$1"
python="${2:-$(cat "$tools/../.python-version")}"

case "$python" in
    3.*)
        version="$python"
        # PYENV_VERSION selects the version if the command is a pyenv shim.
        if ! python="$(PYENV_VERSION="$version" "python$version" -c 'import sys; print(sys.executable)' 2> /dev/null)"; then
            echo "Python $version is not on PATH: getting it with uv"
            if ! uv="$(command -v uv)"; then
                bootstrap="$(mktemp -d)"
                trap 'rm -rf "$bootstrap"' EXIT
                python3 -m venv "$bootstrap"
                "$bootstrap/bin/pip" install --quiet --disable-pip-version-check uv
                uv="$bootstrap/bin/uv"
            fi
            "$uv" python find --system --no-project "$version" > /dev/null 2>&1 || "$uv" python install --no-bin "$version"
            python="$("$uv" python find --system --no-project "$version")"
        fi
        ;;
esac

"$python" "$tools/preflight.py"
"$python" -m venv --clear "$directory"
