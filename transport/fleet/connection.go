package fleet

import (
	"cmp"
	"errors"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"
)

// requestTimeout bounds one exchange with the server.
const requestTimeout = 10 * time.Second

// Connection says how to reach a fleet's NATS servers.
type Connection struct {
	// URL is one or more servers, separated by commas. It may hold a user and a password.
	URL string `toml:"url"`
	// Fleet is DefaultFleet if empty.
	Fleet string `toml:"fleet"`
	// Credentials is a NATS .creds file; NKey is a file that holds a user's seed.
	Credentials string `toml:"credentials"`
	NKey        string `toml:"nkey"`
	// CA, Certificate and Key are PEM files for TLS. Any of them makes TLS a requirement.
	CA          string `toml:"ca"`
	Certificate string `toml:"certificate"`
	Key         string `toml:"key"`
	// Dialer opens the socket, for instance inside a VRF.
	Dialer nats.CustomDialer `toml:"-"`
	Logger *slog.Logger      `toml:"-"`
}

func (c Connection) logger() *slog.Logger {
	return cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
}

// dial connects. Once connected, the client reconnects for ever.
func (c Connection) dial(extra ...nats.Option) (*nats.Conn, error) {
	if c.URL == "" {
		return nil, errors.New("no NATS server is named")
	}
	complaints := &rate.Sometimes{Interval: time.Minute}
	options := []nats.Option{
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.Timeout(requestTimeout / 2),
		nats.ReconnectWait(time.Second),
		nats.ReconnectJitter(time.Second, time.Second),
		nats.PingInterval(10 * time.Second),
		// A buffer would send stale messages after an outage.
		nats.ReconnectBufSize(-1),
		nats.ReconnectErrHandler(func(_ *nats.Conn, err error) {
			complaints.Do(func() { c.logger().Warn("cannot connect to NATS; still trying", "error", err) })
		}),
		// Only this handler names a denied permission; the caller sees a time-out.
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			c.logger().Warn("NATS reported an error", "error", err)
		}),
	}
	if c.Credentials != "" {
		options = append(options, nats.UserCredentials(c.Credentials))
	}
	if c.NKey != "" {
		option, err := nats.NkeyOptionFromSeed(c.NKey)
		if err != nil {
			return nil, err
		}
		options = append(options, option)
	}
	if c.CA != "" {
		options = append(options, nats.RootCAs(c.CA))
	}
	if c.Certificate != "" || c.Key != "" {
		options = append(options, nats.ClientCert(c.Certificate, c.Key))
	}
	if c.Dialer != nil {
		options = append(options, nats.SetCustomDialer(c.Dialer))
	}
	return nats.Connect(c.URL, append(options, extra...)...)
}
