#!/bin/sh
# Takes the synthetic bench from ingest to a signed release, in a new folder. Needs `prov` on the PATH.
set -eu
examples=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${1:?usage: demo.sh NEW_FOLDER}"
cd "$1"
mkdir maintainer stranger
cp -R "$examples/bench" maintainer/bench
"$examples/make-harness-repo.sh" maintainer/harness
cd maintainer
export PROV_STORE=.prov PROV_PASSPHRASE=

step() { printf '\n== %s\n' "$1"; }
show() { printf '$ %s\n' "$*"; "$@"; }

step "Ingest a manifest and its files, and verify the run"
show prov ingest bench/manifest.json --group corridor --repo harness=harness
show prov policy use bench/policy.toml --group corridor
show prov verify corridor-1

step "Damage one byte of the stored model"
model=$(prov path "$(prov ingest --raw --dry-run bench/model.gguf | head -n 1 | cut -c 1-64)")
chmod u+w "$model"
printf '!' | dd of="$model" bs=1 seek=100 conv=notrunc 2> /dev/null
status=0
show prov verify corridor-1 || status=$?
[ "$status" -eq 1 ] || { echo "The damaged run should have been refused." >&2; exit 1; }

step "Heal it with the right bytes"
show prov ingest --raw bench/model.gguf
show prov verify corridor-1

step "Sign a release"
show prov keygen bench
show prov release create v1 corridor --key bench.key -o v1

step "Check it as a stranger would: only the bundle and the public key"
cp -R v1 bench.pub ../stranger
cd ../stranger
show prov release verify v1 --key bench.pub
printf '\nThe public page is %s/stranger/v1/index.html\n' "$1"
