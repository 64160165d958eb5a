#!/bin/sh
# The program in every test image. TAG is the image's tag.
echo "$TAG starts on $(hostname)"
case $TAG in
  crash) echo "fatal: no such flag: --legacy" >&2 && exit 1 ;;
  # containerd can miss the kernel's notice if it comes as the container starts or ends.
  oom) sleep 1; dd if=/dev/zero of=/dev/null bs=256M count=1; code=$?; sleep 1; exit $code ;;
  pause) exec sleep 1d ;;
esac

cgi() {
  printf '#!/bin/sh\n%s\n' "$2" >"/www/cgi-bin/$1"
  chmod +x "/www/cgi-bin/$1"
}
mkdir -p /www/cgi-bin
[ "$TAG" = unready ] || echo ok >/www/healthz
status=200
if [ "$TAG" = error ]; then
  status=500
  cgi index.cgi 'printf "Status: 500 Internal Server Error\r\n\r\n"'
else
  echo "$TAG" >/www/index.html
fi
touch /replies
cgi work "echo >>/replies; printf 'Status: $status Done\r\n\r\n'"
cgi metrics "count=\$(grep -c '' /replies); printf 'Content-Type: text/plain\r\n\r\n'
echo 'http_requests_total{code=\"$status\"}' \$count
for le in 0.1 +Inf; do echo 'http_request_duration_seconds_bucket{le=\"'\$le'\"}' \$count; done"
cgi exit 'kill -USR1 1'
cgi log 'kill -USR2 1'

trap 'echo "fatal: lost the database" >&2; exit 2' USR1
trap 'echo "asked to log"' USR2
trap 'sleep "${SHUTDOWN_SECONDS:-0}"; exit 0' TERM
httpd -f -p 8080 -h /www &
while :; do wait; done
