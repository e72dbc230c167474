package main

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// pack writes a zip for each platform, the manifest, and their checksums.
func (r release) pack(ctx context.Context, folder, platforms string) error {
	folder = cmp.Or(folder, filepath.Join(r.checkout, "dist"))
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return err
	}
	var sums []byte
	write := func(suffix string, content []byte) error {
		name := project + "_" + r.version + "_" + suffix
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(content), name)
		fmt.Println(filepath.Join(folder, name))
		return os.WriteFile(filepath.Join(folder, name), content, 0o644)
	}
	for platform := range strings.FieldsSeq(cmp.Or(platforms, allPlatforms)) {
		archive, err := r.archive(ctx, platform)
		if err == nil {
			err = write(platform+".zip", archive)
		}
		if err != nil {
			return err
		}
	}
	manifest, err := os.ReadFile(filepath.Join(r.checkout, "terraform-registry-manifest.json"))
	if err == nil {
		err = write("manifest.json", manifest)
	}
	if err != nil {
		return err
	}
	return write("SHA256SUMS", sums)
}

func (r release) archive(ctx context.Context, platform string) ([]byte, error) {
	scratch, err := os.MkdirTemp("", "bay-dist-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	program, err := r.build(ctx, platform, scratch)
	if err != nil {
		return nil, err
	}
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	err = errors.Join(add(w, program, 0o755), add(w, filepath.Join(r.checkout, "LICENSE"), 0o644), w.Close())
	return archive.Bytes(), err
}

// add gives each file one date, so that a commit always packs to the same checksums.
func add(w *zip.Writer, file string, mode os.FileMode) error {
	content, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	header := &zip.FileHeader{Name: filepath.Base(file), Method: zip.Deflate, Modified: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)}
	header.SetMode(mode)
	entry, err := w.CreateHeader(header)
	if err == nil {
		_, err = entry.Write(content)
	}
	return err
}
