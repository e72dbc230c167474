variable "node_count" { default = 2 }
variable "nodes_to_remove" { default = null }

resource "bay_cluster" "test" {
  name = var.name
  template = {
    coe                 = "kubernetes"
    image               = var.image
    flavor              = var.flavor
    master_flavor       = var.master_flavor
    external_network_id = var.external_network
    labels              = var.labels
    files = [
      { path = "/bin/in-bin", content = "text", permissions = "0750" },
      { path = "/in-root", content = "text" },
      # As a GPU toolkit leaves it: with a runtime, and with settings that the provider makes too.
      { path = "/etc/containerd/conf.d/99-extra.toml", content = <<-END
        version = 3
        [plugins."io.containerd.cri.v1.images".pinned_images]
        sandbox = "drop-in.example/pause"
        [plugins."io.containerd.cri.v1.runtime".containerd.runtimes.extra]
        runtime_type = "io.containerd.runc.v2"
        options = { SystemdCgroup = true }
      END
      },
    ]
    # Masters get a stand-in for systemd-resolved, unless the image has it.
    pre_join_commands = [<<-END
      [[ $HOSTNAME == *-master-* && ! -e /run/systemd/resolve/resolv.conf ]] || exit 0
      install -D /etc/resolv.conf /run/systemd/resolve/resolv.conf
      systemd-run --unit systemd-resolved --remain-after-exit true
    END
    ]
  }
  node_count      = var.node_count
  nodes_to_remove = var.nodes_to_remove
  rollout         = { drain_timeout = "45s" }
}
