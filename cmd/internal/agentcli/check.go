package agentcli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"

	"coppice/agent"
)

type checkCommand struct {
	configFlags
	JSON bool `help:"Print one JSON object for each check."`
}

func (*checkCommand) Help() string {
	return `It takes the same settings as run, changes nothing, and says what to do about each failure.

Example:

  coppice-agent check --config /etc/coppice/agent.toml`
}

func (c *checkCommand) Run(ctx context.Context, con console) error {
	config, err := c.load()
	if err != nil {
		return err
	}
	failed := 0
	for finding := range agent.Check(ctx, config, agent.Options{}) {
		if finding.Failed() {
			failed++
		}
		if err := c.print(con.out, finding); err != nil {
			return err
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of the checks failed", failed)
	}
	return nil
}

func (c *checkCommand) print(out io.Writer, finding agent.Finding) error {
	if c.JSON {
		return json.NewEncoder(out).Encode(finding)
	}
	verdict, advice := "ok", ""
	if finding.Advice != "" {
		verdict, advice = "warn", fmt.Sprintf("%21sto do: %s\n", "", finding.Advice)
	}
	if finding.Failed() {
		verdict = "FAIL"
	}
	detail := strings.Join(strings.FieldsFunc(finding.Detail, unicode.IsControl), " ")
	_, err := fmt.Fprintf(out, "%-5s %-14s %s\n%s", verdict, finding.Subject, detail, advice)
	return err
}
