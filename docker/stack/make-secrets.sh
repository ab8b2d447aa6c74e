#!/bin/bash
# Generates the secrets that are not there yet. Each directory is a volume that only its readers mount.
set -euo pipefail

for file in /secrets/write/token /secrets/read/token /secrets/{redis,prometheus,grafana}/password; do
    if [ ! -s "$file" ]; then
        python -c 'import secrets; print(secrets.token_hex(24))' > "$file"
    fi
done
# Redis takes a password from its configuration only, or from its command line, which `ps` shows.
echo "requirepass $(< /secrets/redis/password)" > /secrets/redis/password.conf

# Prometheus rereads web.yml for each request, and an empty file needs no password. So replace it atomically.
password_hash=$(python -c '
import bcrypt, sys
print(bcrypt.hashpw(sys.stdin.buffer.read().strip(), bcrypt.gensalt()).decode())
' < /secrets/prometheus/password)
echo "basic_auth_users: { procshift: '$password_hash' }" > /secrets/prometheus/web.yml.new
mv /secrets/prometheus/web.yml.new /secrets/prometheus/web.yml
