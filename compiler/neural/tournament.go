package neural

import (
	"fmt"
	"slices"

	"coppice/compiler/program"
)

// playOff returns the word whose top half is a head's largest score. Whole words
// are compared: no two scores are equal, so what lies below them never matters.
func (p *Part) playOff(task int, h head, sums vector) (winner string) {
	name := fmt.Sprint("task", task)
	words := sums.words[h.first/sums.perWord:][:(h.classes+sums.perWord-1)/sums.perWord]
	p.ungated(func() {
		players := words
		if sums.perWord > 1 {
			players = p.unpack(name, words, h.classes%2 == 1)
		}
		lanes := make([]*lane, len(players))
		for i := range players {
			lanes[i] = &lane{words: players[i : i+1]}
		}
		winner = p.combine(name+"_play", program.Max, lanes)[0]
	})
	return winner
}

// unpack plays the top halves off in pairs and, in the same stage, lifts the low
// halves into their place. All players must lie in one group of containers, and
// this takes only half as many again as the words. With odd, the last has no low half.
func (p *Part) unpack(name string, words []string, odd bool) (players []string) {
	full := words
	if odd {
		full, players = words[:len(words)-1], []string{words[len(words)-1]}
	}
	var tops []program.Op
	for pair := range slices.Chunk(full, 2) {
		top := p.b.Field(fmt.Sprint(p.pool, name, "_top", len(tops)), wordBits)
		op := program.Do(program.Set, top, program.FieldOf(pair[0]))
		if len(pair) == 2 {
			op = program.Do(program.Max, top, program.FieldOf(pair[0]), program.FieldOf(pair[1]))
		}
		tops, players = append(tops, op), append(players, top)
	}
	p.run(p.pool+name+"_tops", tops)
	p.run(p.pool+name+"_lift", eachWith(program.ShiftLeft, full, wordBits/2))
	return append(players, full...)
}
