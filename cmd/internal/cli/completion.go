package cli

import "fmt"

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"One of ${enum}."`
}

func (completionCommand) Help() string {
	return "Example:\n\n  coppice completion bash >> ~/.bashrc"
}

// Each shell asks the program itself, which answers when COMP_LINE is set.
var completionScripts = map[string]string{
	"bash": "complete -o default -C coppice coppice",
	"zsh":  "autoload -U +X bashcompinit && bashcompinit\ncomplete -o default -C coppice coppice",
	"fish": "complete -c coppice -a '(COMP_LINE=(commandline -cp) coppice)'",
}

func (c *completionCommand) Run(con console) error {
	_, err := fmt.Fprintln(con.out, completionScripts[c.Shell])
	return err
}
