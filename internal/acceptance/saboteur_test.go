//go:build unix

package acceptance

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// saboteur is an HTTP proxy between the provider and the cloud. In each run of Terraform it fails the
// first write of every kind, and every seventh read, with one passing fault after the other.
type saboteur struct {
	mu     sync.Mutex
	seen   map[string]int
	reads  int
	turn   int
	struck map[string]int
	// kill is called once the cloud has answered a POST with fatal in its body.
	fatal string
	kill  func()
}

const (
	lostReply     = "reply lost"
	unavailable   = "503"
	limited       = "429"
	expiredToken  = "401"
	killedProcess = "killed"
)

var anyID = regexp.MustCompile(`[0-9a-f-]{32,36}`)

func (s *saboteur) arm(fatal string, kill func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen, s.fatal, s.kill = map[string]int{}, fatal, kill
}

func (s *saboteur) choose(r *http.Request, body string) (fault string, kill func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	kind := r.Method + anyID.ReplaceAllString(r.URL.Path, "")
	s.seen[kind]++
	switch {
	case strings.HasSuffix(kind, "/auth/tokens"):
		return "", nil
	case r.Method == http.MethodPost && s.fatal != "" && strings.Contains(body, s.fatal):
		fault = killedProcess
	case r.Method == http.MethodGet && s.reads%7 != 6, r.Method != http.MethodGet && s.seen[kind] > 1:
	case r.Method == http.MethodPost && s.seen[kind] == 1 && s.turn%2 == 0:
		// The worst that can happen to a create call.
		fault = lostReply
	default:
		fault = []string{lostReply, unavailable, limited, expiredToken}[s.turn/2%4]
	}
	if r.Method == http.MethodGet {
		s.reads++
	}
	if fault != "" {
		s.turn++
		s.struck[fault]++
	}
	return fault, s.kill
}

func (s *saboteur) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	cloud := &httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, ErrorLog: log.New(io.Discard, "", 0), Transport: &http.Transport{DisableKeepAlives: true}}
	switch fault, kill := s.choose(r, string(body)); fault {
	case "":
		cloud.ServeHTTP(w, r)
	case lostReply, killedProcess:
		if cloud.ServeHTTP(httptest.NewRecorder(), r); fault == killedProcess {
			kill()
		}
		panic(http.ErrAbortHandler)
	default:
		status, _ := strconv.Atoi(fault)
		w.WriteHeader(status)
	}
}
