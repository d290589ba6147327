package p4rt_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"
	"time"

	"coppice/simulator/server"
	. "coppice/transport/device/devicetest"
	"coppice/transport/link"
	"coppice/transport/p4rt"
)

// identity writes a self-signed certificate and its key.
func identity(t *testing.T, name string) (certFile, keyFile string) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	Must(t, err)
	template := &x509.Certificate{DNSNames: []string{name}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	Must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	Must(t, err)
	certFile, keyFile = filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	Must(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600))
	Must(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	return certFile, keyFile
}

func TestMutualTLS(t *testing.T) {
	switchCert, switchKey := identity(t, "switch")
	agentCert, agentKey := identity(t, "agent")
	serving, err := link.LoadTLS(agentCert, switchCert, switchKey, "")
	Must(t, err)
	serving.ClientCAs, serving.ClientAuth = serving.RootCAs, tls.RequireAndVerifyClientCert
	address := listen(t, start(t, server.Options{TLS: serving}))

	for _, test := range []struct {
		name, ca, cert, key, serverName string
		works                           bool
	}{
		{"both proven", switchCert, agentCert, agentKey, "switch", true},
		{"no client certificate", switchCert, "", "", "switch", false},
		{"unknown authority", agentCert, agentCert, agentKey, "switch", false},
		{"another name", switchCert, agentCert, agentKey, "other", false},
	} {
		config, err := link.LoadTLS(test.ca, test.cert, test.key, test.serverName)
		Must(t, err)
		client, err := p4rt.Dial(address, p4rt.Options{TLS: config})
		Must(t, err)
		if err := client.Primary(t.Context()); (err == nil) != test.works {
			t.Errorf("%s: %v", test.name, err)
		}
		Must(t, client.Close())
	}
}
