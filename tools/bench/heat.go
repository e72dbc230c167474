package main

import (
	"errors"
	"net/http"
	"time"
)

// stack is configs/heat.
type stack struct {
	*api
	masters, workers int
	path             string
}

func (s *stack) apply() {
	cluster, clusterErr := configs.ReadFile("configs/heat/cluster.yaml")
	node, nodeErr := configs.ReadFile("configs/heat/node.yaml")
	if err := errors.Join(clusterErr, nodeErr); err != nil {
		s.fail(err)
	}
	if s.heat == nil {
		s.fail(errors.New("the cloud has no Heat"))
		return
	}
	s.path = "stacks/baseline/" + s.call(s.heat, http.MethodPost, "stacks", object{
		"stack_name": "baseline", "template": string(cluster), "files": object{"node.yaml": string(node)},
		"parameters": object{"masters": s.masters, "workers": s.workers},
	}).get("stack").text("id")
	s.awaitStack("CREATE_COMPLETE")
}

func (s *stack) destroy() {
	s.delete(s.heat, s.path)
	s.awaitStack("DELETE_COMPLETE")
}

func (s *stack) awaitStack(status string) {
	s.awaitStatus(status, func() string {
		time.Sleep(2 * time.Second)
		return s.get(s.heat, s.path+"?resolve_outputs=false").get("stack").text("stack_status")
	})
}
