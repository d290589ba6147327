# A release passes its own VERSION. This one rises with each commit.
VERSION ?= 0.1.0+$(shell git rev-list --count HEAD 2>/dev/null || echo 0)
ARCHES ?= amd64 arm64 armv7
AGENT ?= bin/coppice-agent
DIST ?= dist

# A switch's flash is small, so the agent does without gRPC's trace pages, and
# without inlining in the libraries that only set things up.
COLD = crypto/tls crypto/x509 encoding/asn1 encoding/gob go/... net/... vendor/golang.org/x/net/... \
	github.com/alecthomas/... github.com/BurntSushi/... github.com/nats-io/... github.com/klauspost/... \
	golang.org/x/net/idna google.golang.org/grpc/... google.golang.org/protobuf/internal/filedesc

.PHONY: agent cross
agent:
	CGO_ENABLED=0 go build -trimpath -buildvcs=false -tags grpcnotrace $(foreach package,$(COLD),-gcflags=$(package)=-l) \
		-ldflags='-s -w -buildid= -funcalign=16 -X coppice/cmd/internal/command.version=$(VERSION)' \
		-o '$(AGENT)' ./cmd/coppice-agent

# Needs dpkg-deb and GNU tar.
cross:
	cross/package.sh '$(VERSION)' '$(DIST)' $(ARCHES)
