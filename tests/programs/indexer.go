// One rank of a job that builds, packs and searches an index, under Go's own profilers.
//
//	indexer RANK MILLISECONDS    writes cpu.RANK.pb.gz and heap.RANK.pb.gz
package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"go/format"
	"io"
	"log"
	"math/big"
	"math/rand"
	"os"
	"regexp"
	"runtime"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"time"
)

type entry struct {
	Word  string
	Pages []int
}

var (
	retained [][]entry
	source   = template.Must(template.New("").Parse(
		`package p{{range .}}
func {{.Word}}() []int { return []int{ {{range .Pages}}{{.}}*(1+2),{{end}} } }{{end}}`))
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// The name of an instance has semicolons in it.
//
//go:noinline
func repeat[T any](count int, next func() T) (all []T) {
	for len(all) < count {
		all = append(all, next())
	}
	return all
}

func build(random *rand.Rand) []entry {
	entries := repeat(300, func() entry {
		return entry{fmt.Sprintf("w%x", random.Uint32()), random.Perm(random.Intn(9))}
	})
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.Word, b.Word) })
	return entries
}

func pack(entries []entry) {
	var packed, code bytes.Buffer
	writer := gzip.NewWriter(&packed)
	must(writer.Write(must(json.Marshal(entries))))
	must(0, writer.Close())
	must(0, json.Unmarshal(must(io.ReadAll(must(gzip.NewReader(&packed)))), &entries))
	must(0, source.Execute(&code, entries[:40]))
	must(format.Source(code.Bytes()))
}

func search(entries []entry, random *rand.Rand) string {
	pattern := regexp.MustCompile(fmt.Sprintf(`w[0-%d]+[a-f]{2}\w*`, random.Intn(10)))
	found := pattern.FindAll(must(xml.Marshal(entries)), -1)
	return new(big.Int).MulRange(1, int64(2000+len(found))).String()
}

func main() {
	runtime.MemProfileRate = 32 << 10
	rank := os.Args[1]
	random := rand.New(rand.NewSource(int64(must(strconv.Atoi(rank)))))
	length := time.Duration(must(strconv.Atoi(os.Args[2]))) * time.Millisecond

	runtime.SetCPUProfileRate(1000) // so that a short run has the samples of a longer one
	must(0, pprof.StartCPUProfile(must(os.Create("cpu."+rank+".pb.gz"))))
	during := func(phase string, work func()) {
		labels := pprof.Labels("phase", phase, "rank", rank)
		pprof.Do(context.Background(), labels, func(context.Context) { work() })
	}
	for end := time.Now().Add(length); time.Now().Before(end); {
		entries := build(random)
		retained = append(retained, entries)
		during("pack", func() { pack(entries) })
		during("search", func() { search(entries, random) })
	}
	pprof.StopCPUProfile()

	runtime.GC()
	must(0, pprof.WriteHeapProfile(must(os.Create("heap."+rank+".pb.gz"))))
}
