//go:build soak

package agent_test

import (
	"fmt"
	"testing"
)

func TestSoakFaults(t *testing.T) {
	const fill = `mount -t tmpfs -o size=16k full "$0" && ! cat /dev/zero >"$0/filler" && exec "$@"`
	for _, servers := range []int{1, 3} {
		t.Run(fmt.Sprint(servers, " servers"), func(t *testing.T) {
			runFaults(t, servers, scale{kills: 200, pushes: 100, fullDisk: []string{"unshare", "--map-root-user", "--mount", "sh", "-c", fill}})
		})
	}
}

func TestSoakAdaptations(t *testing.T) { adaptOften(t, 500, 10_000) }
