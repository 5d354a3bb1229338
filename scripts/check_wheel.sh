#!/usr/bin/env bash
# Build the wheel, install it in a clean environment outside the checkout, and use it with nowhere to cache kernels.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH

"$root/.venv/bin/python" -m build --wheel --outdir "$scratch" "$root" >/dev/null
cd "$scratch"
"${PYTHON:-python3}" -m venv env
env/bin/python -m pip install --quiet --constraint "$root/constraints.txt" ironsketch-*.whl

# A file where each cache folder would go blocks it even for root, as a read-only install blocks other users.
find env/lib/*/site-packages/ironsketch -name __pycache__ -prune -exec sh -c 'rm -r "$1" && touch "$1"' _ {} \;
touch no-cache
export XDG_CACHE_HOME="$scratch/no-cache"
env/bin/ironsketch reproduce --sizes 16 --depths 2 --n-seeds 2
test -s reproduction/report.html
env/bin/python "$root/examples/spam_filter.py"
