// Package link is what the P4Runtime and BF Runtime clients share: the connection,
// the stream that holds their place, and their knowledge of the loaded program.
package link

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"coppice/transport/device"
)

// MaxMessage is the largest message that PI and Stratum accept, and so the largest that we do.
const MaxMessage = 256 << 20

// Options says how to reach a device. The zero value is plain TCP with the default limits.
type Options struct {
	// TLS is nil for a plain connection. See LoadTLS.
	TLS *tls.Config
	// Dialer replaces TCP, for a device in this process or in another network namespace.
	Dialer func(ctx context.Context, address string) (net.Conn, error)
	// Timeout bounds each call and each batch of writes. The default is 30 s.
	Timeout time.Duration
	// LoadTimeout bounds the loading of a program. The default is 5 minutes.
	LoadTimeout time.Duration
	// BatchSize is the most writes in one request. The default is 1,000.
	BatchSize int
}

// WithDefaults fills the limits that are zero.
func (o Options) WithDefaults() Options {
	o.Timeout = cmp.Or(o.Timeout, 30*time.Second)
	o.LoadTimeout = cmp.Or(o.LoadTimeout, 5*time.Minute)
	o.BatchSize = cmp.Or(max(o.BatchSize, 0), 1000)
	return o
}

// Open returns a connection to HOST:PORT that is made on first use and again whenever it breaks.
func Open(address string, options Options) (*grpc.ClientConn, error) {
	security := insecure.NewCredentials()
	if options.TLS != nil {
		security = credentials.NewTLS(options.TLS)
	}
	dial := []grpc.DialOption{
		grpc.WithTransportCredentials(security),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 2 * time.Second},
			MinConnectTimeout: options.Timeout,
		}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(MaxMessage)),
	}
	if options.Dialer == nil {
		if _, _, err := net.SplitHostPort(address); err != nil {
			return nil, fmt.Errorf("a device's address is HOST:PORT: %w", err)
		}
		options.Dialer = dialTCP
	}
	return grpc.NewClient("passthrough:///"+address, append(dial, grpc.WithContextDialer(options.Dialer))...)
}

// dialTCP finds a dead peer by TCP's keep-alive, since switches hang up on gRPC's pings.
func dialTCP(ctx context.Context, address string) (net.Conn, error) {
	dialer := net.Dialer{KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 10 * time.Second, Interval: 5 * time.Second, Count: 3}}
	return dialer.DialContext(ctx, "tcp", address)
}

// Explain turns the error of a call into one that a person can read and a caller can match.
func Explain(err error) error {
	answer, fromGRPC := status.FromError(err)
	if err == nil || !fromGRPC {
		return err
	}
	switch answer.Code() {
	case codes.Canceled:
		return context.Canceled
	case codes.DeadlineExceeded:
		return fmt.Errorf("%w: %w", device.ErrUnreachable, context.DeadlineExceeded)
	case codes.Unavailable:
		return fmt.Errorf("%w: %q", device.ErrUnreachable, answer.Message())
	}
	return &Refused{answer.Code(), answer.Message()}
}

// ExplainEnd is Explain for the end of the stream by which a client holds its place.
func ExplainEnd(err error) error {
	switch {
	case errors.Is(err, io.EOF):
		return fmt.Errorf("%w: it closed the stream", device.ErrUnreachable)
	case status.Code(err) == codes.InvalidArgument: // the client's id is in use
		return fmt.Errorf("%w: %w", device.ErrNotPrimary, Explain(err))
	}
	return Explain(err)
}

// Close closes a connection, which may be closed already.
func Close(conn *grpc.ClientConn) error {
	if err := conn.Close(); status.Code(err) != codes.Canceled {
		return err
	}
	return nil
}

// Refused is a device's answer to a call or an update that it did not carry out.
type Refused struct {
	Code    codes.Code
	Message string
}

func (r *Refused) Error() string { return fmt.Sprintf("%s: %q", r.Code, r.Message) }

// LoadTLS reads PEM files. Without caFile the system's roots verify the device.
// With certFile and keyFile the client proves who it is, which is mutual TLS.
func LoadTLS(caFile, certFile, keyFile, serverName string) (*tls.Config, error) {
	config := &tls.Config{ServerName: serverName, MinVersion: tls.VersionTLS12}
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", caFile)
		}
	}
	if certFile == "" && keyFile == "" {
		return config, nil
	}
	if certFile == "" || keyFile == "" {
		return nil, errors.New("mutual TLS needs both a certificate and its key")
	}
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("client certificate %s: %w", certFile, err)
	}
	config.Certificates = []tls.Certificate{pair}
	return config, nil
}
