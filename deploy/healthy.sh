# Usage: sh healthy.sh PORT PATH. The health check of every container: does that page answer?
#
# Docker asks every second so that a start is noticed at once, but each check costs enough CPU to disturb a run, and
# engines before 25 cannot slow down after the start. So a container that has been healthy takes its time to answer.
[ -e /tmp/healthy ] && sleep 30

# Prometheus's and Grafana's images have wget, and Debian's have bash.
if command -v wget >/dev/null; then
  timeout 5 wget -q -O /dev/null "http://127.0.0.1:$1$2"
else
  timeout 5 bash -c 'exec 3<>/dev/tcp/127.0.0.1/$0 && printf "GET $1 HTTP/1.0\r\n\r\n" >&3 && grep -c "^HTTP.* 200" <&3' "$1" "$2"
fi && : >/tmp/healthy
