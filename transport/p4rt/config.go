package p4rt

import (
	"encoding/binary"
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"coppice/transport/device"
	"coppice/transport/p4rt/p4info"
	"coppice/transport/p4rt/p4v1"
	"coppice/transport/p4rt/wire"
)

// pack makes the P4Info and the device config that a target wants.
func pack(pipeline device.Pipeline, target Target) (config *p4v1.ForwardingPipelineConfig, err error) {
	if pipeline.Program == nil {
		return nil, errors.New("the pipeline has no program")
	}
	config = new(p4v1.ForwardingPipelineConfig)
	if target == Simulator || target == "" && len(pipeline.Files) == 0 {
		return config, packSimulator(pipeline, config)
	}
	encoded, err := pipeline.File("p4info.bin")
	if err != nil {
		return nil, err
	}
	config.P4Info = new(p4info.P4Info)
	if err := proto.Unmarshal(encoded, config.P4Info); err != nil {
		return nil, fmt.Errorf("p4info.bin: %w", err)
	}
	files, err := pipeline.Tofino()
	switch {
	case target == Stratum:
		config.P4DeviceConfig = packStratum(files)
	case target == SDE:
		if config.P4DeviceConfig = packSDE(files); err == nil {
			err = wire.Widen(config.P4Info, files.Context)
		}
	case target == "" && err == nil:
		err = errors.New("a Tofino's P4Runtime server needs its target named: stratum or sde")
	default:
		config.P4DeviceConfig, err = pipeline.File("program.json")
	}
	return config, err
}

func packSimulator(pipeline device.Pipeline, config *p4v1.ForwardingPipelineConfig) (err error) {
	if err := pipeline.Program.Validate(); err != nil {
		return err
	}
	if config.P4Info, err = wire.Describe(pipeline.Program); err != nil {
		return err
	}
	config.P4DeviceConfig, err = pipeline.Program.Marshal()
	return err
}

// packStratum makes a BfPipelineConfig with one profile for all four pipes.
func packStratum(files device.TofinoFiles) []byte {
	profile := message([]byte(files.Pipeline), files.Context, files.Binary, []byte{0, 1, 2, 3})
	return message([]byte(device.TofinoProgram), files.BFRuntime, profile)
}

// message encodes a protocol buffer whose fields, numbered from 1, are all length-delimited.
func message(fields ...[]byte) (encoded []byte) {
	for i, field := range fields {
		encoded = protowire.AppendBytes(protowire.AppendTag(encoded, protowire.Number(i+1), protowire.BytesType), field)
	}
	return encoded
}

// packSDE puts a little-endian length before each part.
func packSDE(files device.TofinoFiles) (packed []byte) {
	for _, part := range [][]byte{[]byte(device.TofinoProgram), files.Binary, files.Context, []byte(files.Pipeline), files.BFRuntime} {
		packed = append(binary.LittleEndian.AppendUint32(packed, uint32(len(part))), part...)
	}
	return packed
}
