package main

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"coppice/transport/fleet/natstest"
)

// onASwitch stands in for a model, a switch, and the package on it.
const onASwitch = `coppice generate captures && coppice train tree captures -o model.json
coppice switch --listen 127.0.0.1:9559 &
mkdir etc && echo 'rounds = 1' > etc/budget.toml
service() {
	coppice-agent run --config etc/agent.toml &
	until coppice status | grep tofino1; do sleep 0.1; done
}
`

func TestTheFleetPageRunsAndItsServerConfinesASwitch(t *testing.T) {
	t.Chdir(runPage(t, "fleet.md", onASwitch,
		"nats.example.net", "localhost", "/etc/coppice", "etc", "/var/lib/coppice", "state", "/run/coppice/", "", "-o coppice", "",
		"coppice-agent check", "coppice-agent check --config etc/agent.toml",
		"nats.conf &", "nats.conf &\nuntil : </dev/tcp/localhost/4222; do sleep 0.1; done"))
	server, err := natstest.Start("nats", "nats.conf")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Stop()
	url := strings.Replace(server.URL(), "127.0.0.1", "localhost", 1)
	if conn, err := nats.Connect(url, nats.RootCAs("ca.pem")); err == nil {
		conn.Close()
		t.Error("a client with no certificate got in")
	}

	const own, other = "leaf2=2Eexample=2Enet", "leaf1=2Eexample=2Enet"
	for subject, allowed := range map[string]bool{
		"coppice.status." + own: true, "coppice.reports." + own + ".window": true,
		"coppice.status." + other: false, "coppice.reports." + other + ".alarm": false,
		"$KV.coppice_instruction.instruction": false, "coppice.changed": false, "coppice.history": false, "$O.coppice_models.C.x": false,
		"$JS.API.STREAM.PURGE.coppice_status": false, "$JS.API.STREAM.DELETE.OBJ_coppice_models": false, "_INBOX_coppice." + other + ".x": false,
	} {
		conn, err := nats.Connect(url, nats.RootCAs("ca.pem"), nats.ClientCert("leaf2.example.net.pem", "leaf2.example.net.key"),
			nats.Timeout(time.Minute), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
		if err != nil {
			t.Fatal(err)
		}
		err = errors.Join(conn.Publish(subject, []byte("{}")), conn.FlushTimeout(time.Minute), conn.LastError())
		if conn.Close(); allowed && err != nil || !allowed && !errors.Is(err, nats.ErrPermissionViolation) {
			t.Errorf("publishing on %s gave %v", subject, err)
		}
	}
}
