list "bay_cluster" "all" {
  provider = bay
}
