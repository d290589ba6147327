// Command coppice-agent runs on a P4 switch and keeps its classifier fitted to its budget.
package main

import (
	"os"

	"coppice/cmd/internal/agentcli"
)

func main() {
	os.Exit(agentcli.Main(os.Args[1:], os.Stdout, os.Stderr))
}
