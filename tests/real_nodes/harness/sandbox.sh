#!/bin/sh
# sandbox.sh FOLDER CGROUP...
#
# Holds the cluster's namespaces until stdin closes, which it does however the test process ends. The kernel then
# kills all that is in them, and this removes what they leave behind.
folder=$1
shift

# It prints the ID of a process that is in the namespaces, once they are ready.
sh -c 'exec unshare --net --pid --fork --kill-child --mount-proc \
  sh -ec "mount -n -t tmpfs tmpfs /run; echo $$; read -r _"'
exec >/dev/null 2>&1

for cgroup in "$@"; do
  # A group stays busy for a moment after its last process has gone.
  for _ in $(seq 100); do
    [ -d "$cgroup" ] || break
    find "$cgroup" -depth -type d -delete || sleep 0.2
  done
done
rm -rf "$folder"
