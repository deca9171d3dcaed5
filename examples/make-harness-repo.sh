#!/bin/sh
# Makes the git repository that the synthetic bench's manifest names. Its author and time are fixed,
# so the commit has the same id on every machine.
set -eu
repo=${1:?usage: make-harness-repo.sh NEW_FOLDER}
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
export GIT_AUTHOR_NAME=Synthetic GIT_AUTHOR_EMAIL=synthetic@example.invalid GIT_AUTHOR_DATE=2026-01-01T00:00:00Z
export GIT_COMMITTER_NAME="$GIT_AUTHOR_NAME" GIT_COMMITTER_EMAIL="$GIT_AUTHOR_EMAIL" GIT_COMMITTER_DATE="$GIT_AUTHOR_DATE"
mkdir "$repo"
cat "$(dirname "$0")/bench/harness/play.py" > "$repo/play.py"
git -C "$repo" init -q -b main --object-format=sha1
git -C "$repo" add play.py
git -C "$repo" commit -q -m "Add the synthetic harness"
