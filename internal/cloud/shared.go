package cloud

import (
	"context"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"
)

// The refreshes of one plan ask for the same lists, or for each owner's part of one. They share the replies.

// shareFor bounds how much older than a refresh its list may be.
const shareFor = 30 * time.Second

type sharingKey struct{}

// Sharing lets lists come from another call of this client's, unless that has written since. It is for a refresh, which changes nothing.
func Sharing(ctx context.Context) context.Context { return context.WithValue(ctx, sharingKey{}, true) }

// Afresh undoes Sharing.
func Afresh(ctx context.Context) context.Context { return context.WithValue(ctx, sharingKey{}, false) }

func sharing(ctx context.Context) bool { return ctx.Value(sharingKey{}) == true }

// listed is an object, with what the narrowing filters go by.
type listed struct {
	raw       json.RawMessage
	Tags      []string `json:"tags"`
	NetworkID string   `json:"network_id"`
	Balancers []Named  `json:"loadbalancers"`
}

func (l *listed) UnmarshalJSON(data []byte) error {
	type plain listed
	l.raw = slices.Clone(data)
	return json.Unmarshal(data, (*plain)(l))
}

// narrowing is a filter that can be applied to a wider list instead.
type narrowing struct {
	filter  string
	matches func(listed, string) bool
	// wider returns what takes the filter's place, or nil if nothing can.
	wider func(ctx context.Context, c *Client, value string) url.Values
}

func narrowingOf(path string) narrowing {
	whole := func(context.Context, *Client, string) url.Values { return url.Values{} }
	switch Collection(path) {
	case LoadBalancers, Monitors:
		return narrowing{"tags", hasTag, whole}
	case Listeners, Pools:
		return narrowing{"load_balancer_id", ofBalancer, whole}
	// A project can have thousands of other servers, and of pods' ports.
	case Servers + "/detail":
		return narrowing{"tags", hasTag, func(ctx context.Context, c *Client, tag string) url.Values {
			tags := c.siblings(ctx, SecurityGroups, tag, func(o Object) string { return o.OwnerTag.Tag() })
			return lo.Ternary(tags == nil, nil, url.Values{"tags-any": {strings.Join(tags, ",")}})
		}}
	case Ports:
		return narrowing{"network_id", func(l listed, id string) bool { return l.NetworkID == id }, func(ctx context.Context, c *Client, id string) url.Values {
			ids := c.siblings(ctx, Networks, id, func(o Object) string { return o.ID })
			return lo.Ternary(ids == nil, nil, url.Values{"network_id": ids})
		}}
	}
	return narrowing{}
}

// siblings returns as many as fit in a URL of the objects that have the same role as one, for the same kind of owner. That one is among them.
func (c *Client) siblings(ctx context.Context, in Collection, value string, valueOf func(Object) string) []string {
	const perURL = 50
	all, _ := List[Object](ctx, c, in) // without them, the narrow list does
	one, _ := lo.Find(all, func(o Object) bool { return valueOf(o) == value })
	values := lo.FilterMap(all, func(o Object, _ int) (string, bool) {
		return valueOf(o), o.OwnerTag.ID != "" && o.OwnerTag.Kind == one.OwnerTag.Kind && o.OwnerTag.Role == one.OwnerTag.Role
	})
	slices.Sort(values)
	return lo.FindOrElse(lo.Chunk(slices.Compact(values), perURL), nil, func(some []string) bool { return slices.Contains(some, value) })
}

func hasTag(l listed, tag string) bool { return slices.Contains(l.Tags, tag) }

func ofBalancer(l listed, id string) bool {
	return slices.ContainsFunc(l.Balancers, func(lb Named) bool { return lb.ID == id })
}

type sharedList struct {
	asked   time.Time
	done    chan struct{}
	objects []listed
	err     error
}

// sharedLists are one client's.
type sharedLists struct {
	mu      sync.Mutex
	replies map[string]*sharedList
	// first has, for each list that can be narrowed, the value that it was first narrowed to.
	first  sync.Map
	client *Client
}

func (s *sharedLists) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replies = nil
}

// widen returns the query to send, and which of its results are wanted. The first owner gets its own part, as there may be no second.
func (s *sharedLists) widen(ctx context.Context, path string, query url.Values) (url.Values, func(listed) bool) {
	how := narrowingOf(path)
	if value := query.Get(how.filter); len(query[how.filter]) == 1 {
		if first, _ := s.first.LoadOrStore(path, value); first != value {
			if wider := how.wider(ctx, s.client, value); wider != nil {
				return lo.Assign(lo.OmitByKeys(query, []string{how.filter}), wider), func(l listed) bool { return how.matches(l, value) }
			}
		}
	}
	return query, func(listed) bool { return true }
}

// claim reports whether the caller is to fetch the list.
func (s *sharedLists) claim(key string) (reply *sharedList, mine bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.replies, func(_ string, old *sharedList) bool { return time.Since(old.asked) > shareFor })
	if reply = s.replies[key]; reply != nil {
		return reply, false
	}
	if s.replies == nil {
		s.replies = map[string]*sharedList{}
	}
	s.replies[key] = &sharedList{asked: time.Now(), done: make(chan struct{})}
	return s.replies[key], true
}

func listShared[T any](ctx context.Context, s service, path, key string, query url.Values) (all []T, err error) {
	sent, wanted := s.shared.widen(ctx, path, query)
	reply, mine := s.shared.claim(s.name + " " + s.client.Microversion + " " + path + "?" + sent.Encode())
	if mine {
		reply.objects, reply.err = listPages[listed](ctx, s, path, key, sent)
		close(reply.done)
	}
	select {
	case <-reply.done:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	// Another's failure, or that of a wider list, need not be this one's.
	if reply.err != nil && (!mine || sent.Encode() != query.Encode()) {
		return listPages[T](ctx, s, path, key, query)
	}
	for _, l := range reply.objects {
		if wanted(l) {
			var object T
			if err := json.Unmarshal(l.raw, &object); err != nil {
				return nil, err
			}
			all = append(all, object)
		}
	}
	return all, reply.err
}
