list "bay_service" "all" {
  provider = bay
}
