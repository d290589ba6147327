package compiler

// Policy is what happens to a class's packets: "count", "drop", "dscp=N" or "port=N".
type Policy string
