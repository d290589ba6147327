package fleet

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// A blob is kept while it is among the newest keptBlobs that the history names, or younger than blobGrace.
const (
	keptBlobs = 64
	blobGrace = time.Hour
)

// Upload stores a model or a compiled program under its digest. A damaged copy is replaced.
func (o *Operator) Upload(ctx context.Context, data []byte) (Blob, error) {
	blob := BlobOf(data)
	if blob.Size == 0 || blob.Size > MaxBlobBytes {
		return Blob{}, fmt.Errorf("a file of %d bytes cannot be pushed; the limit is %d MiB", blob.Size, MaxBlobBytes>>20)
	}
	if _, err := o.Download(ctx, blob); err == nil {
		return blob, nil
	}
	store, err := o.client.ObjectStore(ctx, o.space.modelBucket())
	if err != nil {
		return Blob{}, err
	}
	// Without a deadline, the library allows one request's time for the whole upload.
	ctx, cancel := context.WithTimeout(ctx, 30*time.Minute)
	defer cancel()
	if _, err := store.PutBytes(ctx, blob.Digest, data); err != nil {
		return Blob{}, fmt.Errorf("upload %s: %w", ShortDigest(blob.Digest), err)
	}
	return blob, nil
}

// Download fetches a blob and checks its digest.
func (o *Operator) Download(ctx context.Context, blob Blob) ([]byte, error) {
	return o.space.download(ctx, o.client, blob)
}

// Prune deletes the blobs that neither the current instruction nor a recent one names.
func (o *Operator) Prune(ctx context.Context) error {
	store, err := o.client.ObjectStore(ctx, o.space.modelBucket())
	if err != nil {
		return err
	}
	objects, err := store.List(ctx)
	if err != nil || len(objects) <= keptBlobs {
		return err
	}
	needed, err := o.neededBlobs(ctx)
	if err != nil {
		return err
	}
	for _, object := range objects {
		if !needed[object.Name] && time.Since(object.ModTime) > blobGrace {
			if err := store.Delete(ctx, object.Name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o *Operator) neededBlobs(ctx context.Context) (map[string]bool, error) {
	history, err := o.History(ctx)
	if err != nil {
		return nil, err
	}
	current, err := o.Current(ctx)
	if err != nil {
		return nil, err
	}
	needed := map[string]bool{}
	for _, record := range slices.Backward(append(history, Record{Instruction: current})) {
		for _, digest := range record.Blobs() {
			needed[digest] = true
		}
		if len(needed) >= len(current.Blobs())+keptBlobs {
			break
		}
	}
	return needed, nil
}
