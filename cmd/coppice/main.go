// Command coppice trains models and runs a fleet of switches.
package main

import (
	"os"

	"coppice/cmd/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
