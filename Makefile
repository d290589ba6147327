PREFIX ?= /usr/local
PYTHON_FILES = $(shell git ls-files '*.py')
SHELL_FILES = $(shell git grep -lE '^\#!.*/(env )?(ba)?sh$$' -- ':!*.md' ':!*.go' ':!*.txtar')

.PHONY: build install test lint conformance soak bench

build: agent
	CGO_ENABLED=0 go build -trimpath -ldflags='-s -w -X coppice/cmd/internal/command.version=$(VERSION)' -o bin/ ./cmd/coppice

install: build
	install -D -t $(DESTDIR)$(PREFIX)/bin bin/coppice bin/coppice-agent
	for program in coppice coppice-agent; do \
		bin/$$program completion bash | install -D -m 644 /dev/stdin $(DESTDIR)$(PREFIX)/share/bash-completion/completions/$$program || exit; \
	done

test:
	go test -race ./...

lint:
	test -z "$$(gofmt -l . | tee /dev/stderr)"
	go vet -tags conformance,soak ./...
	golangci-lint run
	ruff check --quiet --no-cache $(PYTHON_FILES)
	mypy --strict --ignore-missing-imports --allow-subclassing-any --cache-dir /dev/null $(PYTHON_FILES)
	shellcheck $(SHELL_FILES)

# Needs root, and the tools that docs/devices.md lists on PATH.
conformance:
	go test -tags conformance -p 1 -count 1 -timeout 3h -run Conformance ./...

soak:
	go test -tags soak -p 1 -count 1 -timeout 3h -run Soak ./...

# Needs GNU time and highs, and times bundle if there is a p4c. BENCH=Models/usual/mlp runs a part.
BENCH ?= .
bench:
	go test ./cmd/internal/bench -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 3h

include mk/*.mk
