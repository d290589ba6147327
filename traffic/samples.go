package traffic

// A table of samples from switches has a label column, and then these two among others.
const (
	PredictedColumn = "predicted"
	SampledAtColumn = "sampled_at"
)

// SampleTables picks the tables of samples from among input paths, and returns the last one's label column.
// What cannot be read is passed over, for the reading proper to explain.
func SampleTables(paths []string) (tables []string, label string) {
	found, _ := findInputs(paths)
	for _, path := range found.tables {
		t, err := openTable(path, []string{PredictedColumn, SampledAtColumn})
		if err != nil {
			continue
		}
		t.file.close()
		if len(t.columnsNamed(SampledAtColumn)) == 0 {
			continue
		}
		tables = append(tables, path)
		if predicted := t.columnsNamed(PredictedColumn); len(predicted) > 0 && predicted[0] > 0 {
			label = t.header[predicted[0]-1]
		}
	}
	return tables, label
}
