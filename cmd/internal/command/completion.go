package command

import (
	"fmt"

	"github.com/alecthomas/kong"
)

// Completion is the command that prints a shell's set-up. Each program embeds it, and adds an example.
type Completion struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"One of ${enum}."`
}

// Each shell asks the program itself, which answers when COMP_LINE is set.
var completionScripts = map[string]string{
	"bash": "complete -o default -C %[1]s %[1]s\n",
	"zsh":  "whence compdef >/dev/null || { autoload -U compinit && compinit }\nautoload -U +X bashcompinit && bashcompinit\ncomplete -o default -C %[1]s %[1]s\n",
	"fish": "complete -c %[1]s -a '(COMP_LINE=(commandline -cp) %[1]s)'\n",
}

// Run prints the script.
func (c *Completion) Run(parser *kong.Context) error {
	_, err := fmt.Fprintf(parser.Stdout, completionScripts[c.Shell], parser.Model.Name)
	return err
}
