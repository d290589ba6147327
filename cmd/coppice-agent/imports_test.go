package main

import (
	"os/exec"
	"strings"
	"testing"
)

func TestImportBans(t *testing.T) {
	for _, ban := range []struct{ packages, banned, why string }{
		{
			"coppice/model/... coppice/search/... coppice/compiler/... coppice/templates/...",
			"google.golang.org/grpc github.com/nats-io",
			"planning must work, and be tested, with no device or network",
		},
		{
			"coppice/cmd/coppice-agent",
			"coppice/train coppice/simulator coppice/traffic github.com/gopacket gonum.org github.com/nats-io/nats-server testing",
			"a switch has no room for a trainer, a simulator, a capture reader or a NATS server",
		},
	} {
		const format = `{{.ImportPath}}{{range .Deps}} {{.}}{{end}}`
		listing, err := exec.Command("go", append([]string{"list", "-f", format}, strings.Fields(ban.packages)...)...).Output()
		if err != nil || len(listing) == 0 {
			t.Fatalf("go list %s: %v", ban.packages, err)
		}
		for line := range strings.Lines(string(listing)) {
			importer, imports, _ := strings.Cut(strings.TrimSpace(line), " ")
			if strings.HasSuffix(importer, "test") { // a helper that only tests import
				continue
			}
			for _, banned := range strings.Fields(ban.banned) {
				if imports := " " + imports + " "; strings.Contains(imports, " "+banned+" ") || strings.Contains(imports, " "+banned+"/") {
					t.Errorf("%s depends on %s, but %s", importer, banned, ban.why)
				}
			}
		}
	}
}
