package fleet

import (
	"cmp"
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// MaxBlobBytes bounds a stored model or compiled program.
const MaxBlobBytes = 128 << 20

// Download fetches a blob, never holding more than its signed size, and checks
// its digest. A Problem means that the stored bytes are wrong; any other error may pass.
func (l *Link) Download(ctx context.Context, blob Blob) ([]byte, error) {
	return l.space.download(ctx, l.jetStream(), blob)
}

// download reads an object's chunks one request at a time. The library's own
// Get needs a consumer for each switch, and buffers whatever the server sends.
func (n namespace) download(ctx context.Context, client jetstream.JetStream, blob Blob) ([]byte, error) {
	name := ShortDigest(blob.Digest)
	if blob.Size <= 0 || blob.Size > MaxBlobBytes {
		return nil, refusal(Oversized, "%s has %d bytes; the limit is %d", name, blob.Size, MaxBlobBytes)
	}
	stream, info, err := n.findObject(ctx, client, blob.Digest)
	if err != nil {
		return nil, fmt.Errorf("find %s: %w", name, err)
	}
	if info.Size != uint64(blob.Size) {
		return nil, refusal(Tampered, "%s is stored with %d bytes, but was signed with %d", name, info.Size, blob.Size)
	}
	data := make([]byte, 0, blob.Size)
	for sequence := uint64(1); len(data) < cap(data); {
		request, cancel := context.WithTimeout(ctx, requestTimeout)
		chunk, err := stream.GetMsg(request, sequence, jetstream.WithGetMsgSubject(n.chunkSubject(Token(info.NUID))))
		cancel()
		if err != nil {
			return nil, fmt.Errorf("download %s, at byte %d of %d: %w", name, len(data), blob.Size, err)
		}
		if len(chunk.Data) == 0 || len(chunk.Data) > cap(data)-len(data) {
			break
		}
		data, sequence = append(data, chunk.Data...), chunk.Sequence+1
	}
	if BlobOf(data) != blob {
		return nil, refusal(Tampered, "the stored bytes of %s do not match their signed digest", name)
	}
	return data, nil
}

func (n namespace) findObject(ctx context.Context, client jetstream.JetStream, digest string) (jetstream.Stream, *jetstream.ObjectInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	store, storeErr := client.ObjectStore(ctx, n.modelBucket())
	stream, streamErr := client.Stream(ctx, n.modelStream())
	if storeErr != nil || streamErr != nil {
		return nil, nil, cmp.Or(storeErr, streamErr)
	}
	info, err := store.GetInfo(ctx, digest)
	return stream, info, err
}
