package bfrt

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"coppice/compiler/program"
	"coppice/transport/device"
)

// info is what Coppice reads of a bfrt.json.
type info struct {
	Tables       []tableInfo
	LearnFilters []learnInfo `json:"learn_filters"`
}

type object struct {
	ID   uint32
	Name string
}

func (o object) localName() string { return device.LocalName(o.Name) }

type tableInfo struct {
	object
	Size        int
	Annotations []struct{ Name string }
	Key         []fieldInfo
	ActionSpecs []actionInfo `json:"action_specs"`
	Data        []struct{ Singleton fieldInfo }
}

type actionInfo struct {
	object
	Data []fieldInfo
	// unused lists the parameters that the compiler found no reader for.
	unused []int
}

type learnInfo struct {
	object
	Fields []fieldInfo
}

type fieldInfo struct {
	object
	MatchType string `json:"match_type"`
	Type      struct{ Width int }
}

func parseInfo(text []byte) (*info, error) {
	parsed := new(info)
	if err := json.Unmarshal(text, parsed); err != nil {
		return nil, fmt.Errorf("bfrt.json: %w", err)
	}
	return parsed, nil
}

// annotation returns the text in which the program carries its Program, if it does.
func (i *info) annotation() string {
	for _, table := range i.Tables {
		for _, annotation := range table.Annotations {
			if strings.HasPrefix(annotation.Name, program.P4Annotation+"(") { // the compiler puts the whole text here
				return annotation.Name
			}
		}
	}
	return ""
}

// find returns the object with a local name, or one whose ID is zero.
func find[T interface{ localName() string }](objects []T, name string) (found T) {
	if i := slices.IndexFunc(objects, func(o T) bool { return o.localName() == name }); i >= 0 {
		return objects[i]
	}
	return found
}

// dataID finds one of a table's own data fields, or returns zero.
func (t *tableInfo) dataID(name string) uint32 {
	for _, field := range t.Data {
		if field.Singleton.Name == name {
			return field.Singleton.ID
		}
	}
	return 0
}
