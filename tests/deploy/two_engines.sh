#!/bin/bash
# Runs `factory` on a swarm of two Docker engines of its own, each in a network namespace, and removes them afterwards.
# By hand, as root, after `edgeledger run --on docker` has built the images. Arguments go to `edgeledger run`.
set -euo pipefail

work=$(mktemp -d)
spaces=("manager-$$" "worker-$$")
engines=()
clean_up() {
  kill "${engines[@]}" && wait
  for space in "${spaces[@]}"; do ip netns delete "$space"; done
  rm -rf "$work"
}
trap clean_up EXIT

on() { DOCKER_HOST="unix://$work/$1.sock" nsenter "--net=/run/netns/${spaces[$1]}" "${@:2}"; }

for space in "${spaces[@]}"; do ip netns add "$space"; done
ip link add wire netns "${spaces[0]}" type veth peer name wire netns "${spaces[1]}"
echo '{}' >"$work/daemon.json"
driver=$(docker info --format '{{.Driver}}')
for n in 0 1; do
  on $n sh -c "ip address add 192.0.2.$((n + 1))/24 dev wire && ip link set wire up && ip link set lo up"
  nsenter "--net=/run/netns/${spaces[n]}" unshare --uts --mount sh -c 'hostname "$0" && exec "$@"' "host-$n" \
    dockerd --config-file "$work/daemon.json" --storage-driver "$driver" --host "unix://$work/$n.sock" \
    --data-root "$work/data-$n" --exec-root "$work/exec-$n" --pidfile "$work/$n.pid" \
    --containerd-namespace "${spaces[n]}" --containerd-plugins-namespace "plugins-${spaces[n]}" &>"$work/$n.log" &
  engines+=($!)
  on $n timeout 60 sh -c 'until docker info >/dev/null 2>&1; do sleep 1; done' || { tail "$work/$n.log" && exit 1; }
done

docker save edgeledger-node edgeledger-controller "${EDGELEDGER_PROMETHEUS_IMAGE:-prom/prometheus}" | on 0 docker load -q
docker save edgeledger-node | on 1 docker load -q
on 0 docker swarm init --advertise-addr 192.0.2.1 >/dev/null
on 1 docker swarm join --token "$(on 0 docker swarm join-token --quiet worker)" 192.0.2.1

export EDGELEDGER_HOME=$work/home EDGELEDGER_GRAFANA=off
placed=(--set servers.edge-1.host=host-0 --set servers.edge-2.host=host-1 --set servers.edge-3.host=host-1)
on 0 edgeledger up factory --on swarm "${placed[@]}"
on 0 docker stack ps "${EDGELEDGER_TESTBED:-edgeledger}" --format '{{.Name}} {{.Node}}'
on 0 edgeledger run factory --attach "${placed[@]}" "$@" || [[ $? == 3 ]] # Not faithful: the host is busy.
on 0 edgeledger down --purge
