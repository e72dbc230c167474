version: 0.1
log: {level: warn}
http: {addr: "@IP@:@REGISTRY_PORT@"}
storage:
  filesystem: {rootdirectory: "@MIRRORS@/registry"}
  # The storage is a cache that outlives this lab, so no test may change it.
  maintenance:
    readonly: {enabled: true}
