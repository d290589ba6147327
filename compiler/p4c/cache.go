package p4c

import (
	"archive/zip"
	"bytes"
	"cmp"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
)

const (
	// cacheFormat is part of every key, so entries of another format are never read, and age out.
	cacheFormat = 1
	entrySuffix = ".p4c.zip"
)

// DefaultCacheBytes is the size limit of a Cache that states none.
const DefaultCacheBytes = 256 << 20

// Cache keeps compiled programs, each as one archive, and drops the least recently
// used. Several compilers may share one. A fault in it costs a compile, and never fails one.
type Cache struct {
	Dir      string
	MaxBytes int64
}

func (c *Cache) path(key string) string { return filepath.Join(c.Dir, key+entrySuffix) }

func (c *Cache) get(key string) (map[string][]byte, bool) {
	if c == nil {
		return nil, false
	}
	archive, err := zip.OpenReader(c.path(key))
	if err != nil {
		return nil, false
	}
	defer func() { _ = archive.Close() }()
	files := map[string][]byte{}
	for _, file := range archive.File {
		if files[file.Name], err = fs.ReadFile(archive, file.Name); err != nil {
			return nil, false
		}
	}
	_ = os.Chtimes(c.path(key), time.Time{}, time.Now()) // at worst the entry is dropped early
	return files, true
}

func (c *Cache) put(key string, files map[string][]byte) {
	if c == nil {
		return
	}
	if err := c.store(key, files); err != nil {
		slog.Warn("a compiled program could not be cached", "error", err)
	}
}

func (c *Cache) store(key string, files map[string][]byte) error {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for name, data := range files {
		file, err := archive.Create(name)
		if err == nil {
			_, err = file.Write(data)
		}
		if err != nil {
			return err
		}
	}
	if err := cmp.Or(archive.Close(), os.MkdirAll(c.Dir, 0o750)); err != nil {
		return err
	}
	return cmp.Or(renameio.WriteFile(c.path(key), packed.Bytes(), 0o640), c.trim())
}

func (c *Cache) trim() error {
	entries, err := os.ReadDir(c.Dir)
	if err != nil {
		return err
	}
	var archives []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasSuffix(entry.Name(), entrySuffix) {
			archives = append(archives, info)
		}
	}
	slices.SortFunc(archives, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	room := cmp.Or(c.MaxBytes, DefaultCacheBytes)
	for _, archive := range archives {
		if room -= archive.Size(); room < 0 {
			if err := os.RemoveAll(filepath.Join(c.Dir, archive.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}
