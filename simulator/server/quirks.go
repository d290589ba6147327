package server

// Quirks are the ways in which real servers leave the specification, or use its freedoms.
type Quirks struct {
	// Reorders applies a batch from its last update to its first.
	Reorders bool

	// PromotesLive makes the highest live election id the primary, forgets ids
	// that have left, and takes a missing id for zero.
	PromotesLive bool
	// IgnoresRoles puts all controllers in one election.
	IgnoresRoles bool
	// ElectsForAnyDevice grants primacy over a device that does not exist.
	ElectsForAnyDevice bool
	// SilentToBackups discards a backup's packets and acknowledgements without an error.
	SilentToBackups bool

	// EmptyIsError answers FAILED_PRECONDITION when asked for a pipeline that is not there.
	EmptyIsError bool
	// VerifiesNothing accepts any config for VERIFY.
	VerifiesNothing bool
	// SaveOnlyStores sends the writes between SAVE and COMMIT to the old program.
	SaveOnlyStores bool
	// CannotReconcile answers UNIMPLEMENTED to RECONCILE_AND_COMMIT.
	CannotReconcile bool
	// SticksOnReconcile fails to reconcile a program with counters, reports
	// its cookie all the same, and takes no other program until a COMMIT.
	SticksOnReconcile bool
	// KeepsPipeline brings the program and its cookie back after a reboot, without entries.
	KeepsPipeline bool

	// FullIsUnknown reports a full table as UNKNOWN rather than RESOURCE_EXHAUSTED.
	FullIsUnknown bool
	// RefusesByteRange takes the range 0 to 255, in its shortest form, for a wildcard.
	RefusesByteRange bool
	// NoWildcardReset refuses to write all cells of a counter at once.
	NoWildcardReset bool
}

// PI returns the quirks of the server in BMv2 and in the Tofino SDE.
func PI() Quirks {
	return Quirks{
		PromotesLive: true, IgnoresRoles: true, ElectsForAnyDevice: true, SilentToBackups: true,
		EmptyIsError: true, VerifiesNothing: true, SticksOnReconcile: true,
		FullIsUnknown: true, RefusesByteRange: true, NoWildcardReset: true,
	}
}

// Stratum returns the quirks of Stratum on a Tofino.
func Stratum() Quirks {
	return Quirks{SaveOnlyStores: true, CannotReconcile: true, KeepsPipeline: true}
}
