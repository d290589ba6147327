package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"coppice/transport/fleet"
)

type keygenCommand struct {
	Output string `short:"o" env:"COPPICE_KEY" placeholder:"FILE" help:"Where to write the secret key (default: coppice/signing.key in your configuration folder)."`
	Show   bool   `help:"Print the public half of the existing key."`
}

func (keygenCommand) Help() string {
	return `Prints the public key, which goes under trust.keys in each agent's configuration.

Example:

  coppice keygen`
}

func (c *keygenCommand) Run(con console) (err error) {
	if c.Show {
		return c.show(con)
	}
	if c.Output == "" {
		if c.Output, err = defaultKeyPath(); err != nil {
			return err
		}
	}
	key, secret, err := fleet.NewKey()
	if err != nil {
		return err
	}
	if err := createSecret(c.Output, append(secret, '\n')); errors.Is(err, fs.ErrExist) {
		// A shell has already emptied the file that the public key was to go to.
		_ = c.show(con)
		return fmt.Errorf("%s exists already, and was kept; --show prints its public key, and -o names another file", c.Output)
	} else if err != nil {
		return err
	}
	con.remark("wrote", c.Output)
	_, err = fmt.Fprintln(con.out, key.Public)
	return err
}

func (c *keygenCommand) show(con console) error {
	config, err := keyFlags{Key: c.Output}.config(true)
	if err == nil {
		_, err = fmt.Fprintln(con.out, config.Key.Public)
	}
	return err
}

// createSecret never replaces a file: a lost key locks its owner out of the fleet.
func createSecret(path string, secret []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(secret)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
