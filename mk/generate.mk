# Needs Debian's protobuf-compiler, libprotobuf-dev, protoc-gen-go and protoc-gen-go-grpc.
.PHONY: generate
generate: ## Regenerate the Go code of the device protocols
	protoc -I . -I transport/link/include \
		--go_out=paths=source_relative:. --go-grpc_out=paths=source_relative:. \
		$(wildcard transport/p4rt/*/*.proto transport/bfrt/*/*.proto)
	gofmt -w transport
