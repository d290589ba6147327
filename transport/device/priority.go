package device

// MaxPriority is the highest priority that a Tofino takes.
const MaxPriority = 1<<24 - 1

// InvertPriority translates between an Entry's priority, where the larger wins, and
// BF Runtime's, where the smaller does. It is Stratum's mapping too.
func InvertPriority(priority int32) int32 { return MaxPriority - priority }
