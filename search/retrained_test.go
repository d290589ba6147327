//go:build soak

package search_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"coppice/internal/shareddata"
	"coppice/model"
	"coppice/resources"
	"coppice/traffic"
	"coppice/train/cart"
)

// trainOnHalf trains on a random half of a table's rows, from a file of their own so that the scales are new too.
func trainOnHalf(t *testing.T, lines []string, label string, features []string, seed uint64) *model.Model {
	random, sample := rand.New(rand.NewPCG(seed, 0)), []string{lines[0]}
	for _, line := range lines[1:] {
		if random.IntN(2) == 0 {
			sample = append(sample, line)
		}
	}
	path := filepath.Join(t.TempDir(), "sample.csv")
	if err := os.WriteFile(path, []byte(strings.Join(sample, "\n")), 0o644); err != nil {
		t.Fatal(err)
	}
	data, err := traffic.Read(traffic.Input{Paths: []string{path}, Labels: []string{label}}, traffic.Selection{Features: features})
	if err != nil {
		t.Fatal(err)
	}
	m, err := cart.Train(t.Context(), data, cart.Options{HoldOut: cart.DefaultHoldOut, Seed: seed})
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestSoakRetrainedTreesGoIntoOneShape(t *testing.T) {
	unsw := strings.Split("dur,spkts,dpkts,sbytes,dbytes,sttl,dttl,smean,dmean,ct_src_ltm,ct_dst_ltm", ",")
	for _, set := range []struct {
		table, label string
		features     []string
	}{{"unsw-nb15", "label", unsw}, {"unsw-nb15", "attack_cat", unsw}, {"iscx-nonvpn", "class1", nil}} {
		t.Run(set.table+"/"+set.label, func(t *testing.T) {
			text, err := exec.Command("gzip", "-dc", shareddata.Path(t, "flows/"+set.table+".csv.gz")).Output()
			if err != nil {
				t.Fatal(err)
			}
			lines, models := strings.Split(string(text), "\n"), make([]*model.Model, 21)
			for seed := range models {
				models[seed] = trainOnHalf(t, lines, set.label, set.features, uint64(seed))
			}
			for _, stages := range []int{5, 12} {
				t.Run(fmt.Sprint(stages, " stages"), func(t *testing.T) { checkOneShapeHolds(t, resources.Budget{Stages: stages}, models[0], models[1:]) })
			}
		})
	}
}
