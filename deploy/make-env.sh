#!/bin/sh
# Writes the .env that docker-compose.yml needs, with new random secrets. It never replaces one.
set -eu

file=${1:-.env}
if [ -e "$file" ]; then
    echo "$file exists, and the stored runs need its keys. Remove it only with \`docker compose down --volumes\`." >&2
    exit 2
fi

umask 077
grep -o '\${FUSION_[A-Z0-9_]*:?' "$(dirname "$0")/../docker-compose.yml" | tr -d '${:?' | sort -u |
    while read -r name; do
        # NATS parses a password, so it begins with a letter.
        echo "$name=k$(od -An -N19 -tx1 /dev/urandom | tr -d ' \n')"
    done >"$file"
echo "Wrote $file. FUSION_TOKEN in it is the API's all-roles token." >&2
