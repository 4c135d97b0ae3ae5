#!/bin/sh
# Write data.dvc with an entry for each file of data/, for `dvc commit` to fill in.
cat <<'END'
# The bundled corpus. It is in git, so that a fresh clone needs no remote. DVC will not cache a path that git
# tracks, so it reaches the same files through the link bundled -> data. `make data-digest` writes this file.
outs:
END
find bundled/ -type f | LC_ALL=C sort | while read -r path; do
  printf -- '- path: %s\n  hash: md5\n' "$path"
done
