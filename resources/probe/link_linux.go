package probe

import (
	"math"

	"github.com/safchain/ethtool"
)

func speed(name string) int {
	mbps, err := new(ethtool.EthtoolCmd).CmdGet(name)
	// Drivers say "unknown" with all ones, in 16 or 32 bits.
	if err != nil || mbps == math.MaxUint16 || mbps > math.MaxInt32 {
		return 0
	}
	return int(mbps)
}
