#!/bin/sh
# Takes the package through its life under sysvinit, in a fleet at COPPICE_NATS. Only overlay.sh may run it.
set -eu
cd /given
fail() { echo "FAILED: $*" && cat /run/coppice/status.json && exit 1; }
await() {
	for _ in $(seq 1200); do
		if grep -qs "$1" /run/coppice/status.json && grep -qs "\"agent_version\": \"$2\"" /run/coppice/status.json; then return; fi
		sleep 0.1
	done
	fail "version $2 never reported $1"
}

dpkg --install coppice-agent_1.0_amd64.deb
systemd-analyze verify coppice-agent.service 2>&1 | tee verified
[ ! -s verified ] || fail "systemd-analyze verify"
systemd-analyze security --offline=true --threshold=30 coppice-agent.service >exposure
tail -n 1 exposure

export COPPICE_KEY=signing.key
./coppice setup
sed -i "s|^#url = .*|url = \"$COPPICE_NATS\"|; s|^keys = .*|keys = [\"$(./coppice keygen)\"]|; s|^#address = .*|address = \"$1\"|; s|^#port_map|port_map|" /etc/coppice/agent.toml
coppice-agent check
/etc/init.d/coppice-agent start
await '"chip"' 1.0
./coppice push dryad*.json
await '"method": "reload"' 1.0
[ "$(stat -c %U /var/lib/coppice/state.json)" = coppice ] || fail "the agent does not run as coppice"
saved=$(cat /var/lib/coppice/state.json)

kill -9 "$(cat /run/coppice/agent.pid)"
await '"method": "unchanged"' 1.0

dpkg --install coppice-agent_1.1_amd64.deb
await '"method": "unchanged"' 1.1
[ "$(cat /var/lib/coppice/state.json)" = "$saved" ] || fail "the upgrade changed the state"
/etc/init.d/coppice-agent status

dpkg --remove coppice-agent
! grep -ls '^Name:.coppice-agent' /proc/*/status | xargs -r grep -L '^State:.Z' | grep . || fail "the agent still runs"
[ -e /var/lib/coppice/state.json ] || fail "a removal took the state"
dpkg --purge coppice-agent
! find /etc /lib/systemd /usr/bin /usr/share/doc /var/lib /run -name '*coppice*' | grep . || fail "the purge left files"
