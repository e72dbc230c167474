package main

import (
	"context"
	"fmt"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/simcloud"
)

// fleet compares the plans of one cluster and of many in one state, by what they ask of OpenStack.
func (b bench) fleet(ctx context.Context) error {
	const many = 20
	heading("Plans of clusters of 3 + 7 nodes in one state, on the simulated cloud")
	rows, calls, bytes := []string{"CLUSTERS\tCALLS\tkB"}, map[int]float64{}, map[int]float64{}
	for _, clusters := range []int{1, many} {
		asked, err := b.planOfFleet(ctx, clusters)
		if err != nil {
			return err
		}
		calls[clusters], bytes[clusters] = float64(len(asked)), float64(lo.SumBy(asked, func(c simcloud.Call) int { return len(c.Reply) }))
		rows = append(rows, fmt.Sprintf("%d\t%.0f\t%.0f", clusters, calls[clusters], bytes[clusters]/1000))
	}
	table(rows...)
	atMost("calls, in times those of one cluster", calls[many]/calls[1], 3)
	atMost("bytes, in times those of one cluster", bytes[many]/bytes[1], 25)
	return nil
}

func (b bench) planOfFleet(ctx context.Context, clusters int) ([]simcloud.Call, error) {
	s, err := b.simulate(ctx, simcloud.Config{}, "clusters", variables{"clusters": clusters})
	if err != nil {
		return nil, err
	}
	defer s.Close()
	s.variables["api_proxy_url"] = s.ProxyURL()
	if _, err := s.apply(ctx)(); err != nil {
		return nil, err
	}
	before := len(s.Calls())
	_, err = s.plan(ctx)()
	return lo.Reject(s.Calls()[before:], func(c simcloud.Call, _ int) bool { return c.Service == "kubernetes" }), err
}
